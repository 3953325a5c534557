a heading one slip from a known one:
  a.md: |
    ---
    kind: composite
    ---
    ### Ensure   <- E103 did you mean `Ensures`
    - Something
    ### Delegation Loop
    ```js
    return 1;
    ```
a prose loop:
  a.md: |
    ---
    kind: composite
    ---
    ### Delegation
    ```prose   <- E104 not supported
    let a = call b
    ```
no loop:
  a.md: |
    ---   <- E103 Delegation Loop
    kind: composite
    ---
front matter that never ends:
  a.md: |
    ---   <- E102 never ends
    kind: composite
    ### Slots
a misspelt key in front matter:
  a.md: |
    ---
    kind: composite
    nmae: a   <- E103 did you mean `name`
    loop: return 1
    ---
a sub-item of a slot that is not indented:
  a.md: |
    ---
    loop: "return rlm(1, null, { use: __compositeState.w })"
    ---
    ### Slots
    - `w`
    - requires: question   <- E103 indent
a misspelt flag:
  a.md: |
    ---
    loop: "return rlm(1, null, { use: __compositeState.w })"
    ---
    ### Slots
    - `w` (primry)   <- E103 did you mean `primary`
a slot given twice:
  a.md: |
    ---
    loop: "return rlm(1, null, { use: __compositeState.w })"
    ---
    ### Slots
    - `w` (primary)
    - `w`   <- E103 line 5
a check that is not indented:
  a.md: |
    ---
    loop: return 1
    ---
    ### Ensures
    - It is so
    - check: `true`   <- E103 indent
a misspelt enforcement:
  a.md: |
    ---
    loop: return 1
    ---
    ### Ensures
    - It is so
      - chekc: `true`   <- E103 did you mean `check`
a hide rule without its sink:
  a.md: |
    ---
    kind: composite
    loop: return 1
    ---
    ### Invariants
    - It is hidden
      - hide: `secret`   <- E103 X from SLOT
a repeated key in a fence:
  a.md: |
    ---
    loop: return 1
    ---
    ### Templates
    ```yaml
    t: one
    t: two   <- E102 appears twice
    ```
a misspelt heading in rendered text:
  a.txt: "name\tkind   <- E103 loop\na\tcomposite\n\nTitle\n\nInvariant   <- E103 did you mean `Invariants`\n"
