subject: pool-admit
cases:
  - name: each rule takes its pair, and only admitted pairs spend the budget
    input:
      assertions: &assertions
        - {occurrence_id: o1, original_id: lease}
        - {occurrence_id: o2, original_id: lease}
        - {occurrence_id: o3, twin_of: o1}
        - {occurrence_id: o4, twin_of: o1}
        - {occurrence_id: o5, side_checked: false}
        - {occurrence_id: o6, original_id: letter, side_checked: true}
        - {occurrence_id: o7, original_id: null, twin_of: null}
        - {occurrence_id: o8, original_id: null, twin_of: null}
      pairs:
        - {pair_id: p1, a: o1, b: o2}
        - {pair_id: p2, a: o1, b: o3}
        - {pair_id: p3, a: o4, b: o1}
        - {pair_id: p4, a: o3, b: o4}
        - {pair_id: p5, a: o2, b: o3}
        - {pair_id: p6, a: o1, b: o5}
        - {pair_id: p7, a: o1, b: o6}
        - {pair_id: p8, a: o7, b: o8}
        - {pair_id: p9, a: o6, b: o7}
        - {pair_id: p10, a: o5, b: o6}
      prior_pairs: [{a: o3, b: o2}, {a: o1, b: gone}]
      judgment_budget: 2
    expect:
      result:
        admitted: [p7, p8]
        held: [p6, p10]
        dropped:
          - {pair_id: p1, reason: same_original}
          - {pair_id: p2, reason: twin}
          - {pair_id: p3, reason: twin}
          - {pair_id: p4, reason: twin}
          - {pair_id: p5, reason: prior}
          - {pair_id: p9, reason: over_budget}

  - name: a pair judged before is dropped rather than held
    input: {assertions: *assertions, pairs: [{pair_id: p1, a: o1, b: o5}], prior_pairs: [{a: o1, b: o5}]}
    expect:
      result: {admitted: [], held: [], dropped: [{pair_id: p1, reason: prior}]}

  - name: one pair stands for each group, and it is one that need not be held
    input:
      assertions: *assertions
      pairs:
        - {pair_id: p1, a: o5, b: o6, group: first}
        - {pair_id: p2, a: o6, b: o7, group: first}
        - {pair_id: p3, a: o6, b: o8, group: first}
        - {pair_id: p4, a: o7, b: o8, group: second, twins: true}
    expect:
      result:
        admitted: [p2]
        held: []
        dropped: [{pair_id: p1, reason: twin}, {pair_id: p3, reason: twin}, {pair_id: p4, reason: twin}]

  - name: a budget of nothing admits nothing
    input: {assertions: *assertions, pairs: [{pair_id: p1, a: o1, b: o6}], judgment_budget: 0}
    expect:
      result: {admitted: [], held: [], dropped: [{pair_id: p1, reason: over_budget}]}

  - name: no pairs
    input: {assertions: [], pairs: []}
    expect:
      result: {admitted: [], held: [], dropped: []}

  - name: a pair without its assertions is refused
    input: {assertions: *assertions, pairs: [{pair_id: p1, a: o1, b: o9}]}
    expect: {status: invalid, code: E202}

  - name: a repeated pair id is refused
    input: {assertions: *assertions, pairs: [{pair_id: p1, a: o1, b: o6}, {pair_id: p1, a: o2, b: o6}]}
    expect: {status: invalid, code: E202}

  - name: a negative budget is refused
    input: {assertions: [], pairs: [], judgment_budget: -1}
    expect: {status: invalid, code: E202}

  - name: a pair that is dropped as a duplicate does not stand for its group
    input:
      assertions: *assertions
      pairs: [{pair_id: p1, a: o1, b: o2, group: first}, {pair_id: p2, a: o6, b: o7, group: first}]
    expect:
      result: {admitted: [p2], held: [], dropped: [{pair_id: p1, reason: same_original}]}
