"""The names that values inherit in the sandbox. A test compares them with the engine's own."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These lead to prototypes and constructors.
FAR_NAMES = words("constructor prototype __proto__")

OBJECT_NAMES = FAR_NAMES | words("""
    hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf
    __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__
""")

LIST_NAMES = OBJECT_NAMES | words("""
    at concat copyWithin entries every fill filter find findIndex findLast findLastIndex flat flatMap forEach includes
    indexOf join keys lastIndexOf map pop push reduce reduceRight reverse shift slice some sort splice toReversed
    toSorted toSpliced unshift values with
""")

STRING_NAMES = OBJECT_NAMES | words("""
    anchor at big blink bold charAt charCodeAt codePointAt concat endsWith fixed fontcolor fontsize includes indexOf
    isWellFormed italics lastIndexOf link localeCompare match matchAll normalize padEnd padStart repeat replace
    replaceAll search slice small split startsWith strike sub substr substring sup toLocaleLowerCase toLocaleUpperCase
    toLowerCase toUpperCase toWellFormed trim trimEnd trimLeft trimRight trimStart
""")

NUMBER_NAMES = OBJECT_NAMES | words("toExponential toFixed toPrecision")
PRIMITIVE_NAMES = STRING_NAMES | NUMBER_NAMES
