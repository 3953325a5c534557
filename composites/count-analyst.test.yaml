subject: count-analyst
cases:
  - name: case, spacing and a closing full stop make no difference
    input: {records: [{request: Name a city.}, {answer: Lima.}, {answer: " lima"}]}
    expect:
      result: {what_varies: "Nothing: every answer is the same.", classification: deterministic}

  - name: answers that mostly recur are underdetermined
    input: {records: [{answer: Lima}, {answer: Lima}, {answer: Oslo}, {answer: {city: Rome}}]}
    expect:
      result: {what_varies: "The wording: 3 different answers in 4, 2 of them given only once.", classification: underdetermined}

  - name: answers that mostly do not recur are chaotic
    input: {records: [{answer: Lima}, {answer: Oslo}, {answer: {city: Rome}}]}
    expect:
      checks: [result.classification === "chaotic"]

  - name: records with no answer are refused
    input: {records: [{request: Name a city.}]}
    expect: {status: invalid, code: E202}
