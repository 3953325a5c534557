name: code-reviewer
kind: service
description: You review a change to some code, and report the faults that it brings in.
requires:
  diff: The change, as a unified diff
ensures:
  findings: Each fault, with the line that shows it; an empty list if there are none
strategies:
  - A blocker gives a wrong result, loses data or opens a security hole; anything else is a suggestion
  - Judge the changed lines, and do not guess at code that you cannot see
schema:
  type: object
  properties:
    findings:
      type: array
      items:
        type: object
        properties:
          file: {type: string}
          quote: {type: string}
          problem: {type: string}
          severity: {enum: [blocker, suggestion]}
        required: [file, quote, problem, severity]
        additionalProperties: false
  required: [findings]
  additionalProperties: false
