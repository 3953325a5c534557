# Scripted replies test the machinery, not a model. pool-admit runs for real unless a case scripts `admit`.
subject: pool-comparator
cases:
  - name: the scanners' union is judged, and a conflict becomes a finding
    input: &matter
      pool:
        - &o1 {occurrence_id: o1, claim_id: c1, document_id: notice, side: opponent, text: The agreement was executed., span: [0, 27]}
        - &o2 {occurrence_id: o2, claim_id: c2, document_id: defence, side: opponent, text: Nothing was ever signed., span: [40, 64]}
        - &o3 {occurrence_id: o3, claim_id: c3, document_id: affidavit, side: client, text: It took effect in March., span: [5, 29],
               subject: start, value: March}
        - &o4 {occurrence_id: o4, claim_id: c4, document_id: letter, side: client, text: Work began in April., span: [9, 29]}
        - &o5 {occurrence_id: o5, claim_id: c5, document_id: note, side: client, text: We would settle for less., span: [7, 7]}
    replies:
      scanners:
        - {pairs: [{a: o4, b: o3}, {a: o2, b: o1}]}
        - {pairs: [{a: o1, b: o2}, {a: o1, b: o2}, {a: o5, b: o5}]}
        - {pairs: []}
      judge:
        - verdicts: [{pair_id: p2, label: consistent, confidence: 0.61234}, &p1 {pair_id: p1, label: contradiction, confidence: 0.9}]
    expect:
      result:
        verdicts:
          - pair_id: p1
            a: o1
            b: o2
            label: contradiction
            confidence: 0.9
            voice: opponent_inconsistency
            flagged_by: &both [1, 2]
            rationale: &loud |-
              OPPONENT INCONSISTENCY: the opponent's own statements cannot both be true.
              notice (opponent): "The agreement was executed."
              defence (opponent): "Nothing was ever signed."
          - pair_id: p2
            a: o3
            b: o4
            label: consistent
            confidence: 0.612
            voice: private_consistency_review
            flagged_by: [1]
            rationale: |-
              No conflict: the statements sit together.
              affidavit (client): "It took effect in March." [start: March]
              letter (client): "Work began in April."
        findings:
          - {pair_id: p1, a: *o1, b: *o2, label: contradiction, confidence: 0.9, voice: opponent_inconsistency,
             rationale: *loud, status: pending_review, flagged_by: *both}
        held: []
        census: {candidates: 2, admitted: 2, held: 0, dropped: []}
        complete: true
        candidates: []
        judged:
          - {a: o1, b: o2, label: contradiction, flagged_by: *both, pair_digest: 735c9e8d714f550a0fae9a97}
          - {a: o3, b: o4, label: consistent, flagged_by: [1], pair_digest: 33bf4009c0b7d3af94356519}

  - name: every combination of sides has a voice
    input:
      pool:
        - *o1
        - *o2
        - *o3
        - *o4
        - {occurrence_id: o6, claim_id: c6, document_id: register, side: neutral, text: No deed is on file., span: [0, 19], value: 0}
        - {occurrence_id: o7, claim_id: c7, document_id: index, side: neutral, text: One deed is on file., span: [0, 20], subject: null}
    replies:
      scanners:
        - {pairs: [{a: o1, b: o2}, {a: o1, b: o3}, {a: o1, b: o6}]}
        - {pairs: [{a: o3, b: o4}, {a: o3, b: o6}]}
        - {pairs: [{a: o4, b: o7}, {a: o6, b: o7}]}
      judge:
        - verdicts:
            - {pair_id: p1, label: tension, confidence: 0.5}
            - {pair_id: p2, label: competing_position, confidence: 0.5}
            - {pair_id: p3, label: contradiction, confidence: 0.5}
            - {pair_id: p4, label: contradiction, confidence: 1}
            - {pair_id: p5, label: tension, confidence: 0.5}
            - {pair_id: p6, label: unrelated, confidence: 0}
            - {pair_id: p7, label: contradiction, confidence: 0.5}
    expect:
      checks:
        - >-
          same(result.findings.map(finding => finding.voice), ["opponent_review", "competing_positions",
          "opponent_record_review", "private_consistency_review", "private_record_review", "neutral_record_review"])

  - name: the census accounts for duplicates, holds and the budget
    input:
      pool:
        - *o1
        - *o2
        - *o3
        - *o4
        - {occurrence_id: o6, claim_id: c1, document_id: copy, side: opponent, text: It was executed., span: [0, 16], twin_of: o1}
        - {occurrence_id: o7, claim_id: c7, document_id: memo, side: neutral, text: It is a draft., span: [0, 14], side_checked: false}
      prior_pairs: [[o3, o1], {a: o1, b: o4, label: tension}, [an older id, another older id]]
      judgment_budget: 1
    replies:
      scanners:
        - {pairs: [{a: o1, b: o3}, {a: o1, b: o4}, {a: o1, b: o6}]}
        - {pairs: [{a: o1, b: o7}, {a: o2, b: o6}]}
        - {pairs: [{a: o3, b: o4}]}
      judge: [{verdicts: [{pair_id: p5, label: contradiction, confidence: 0.8}]}]
    expect:
      checks:
        - 'same(result.held, [{ pair_id: "p4", a: "o1", b: "o7", reason: "side_check_pending", flagged_by: [2] }])'
        - '!result.complete && same(result.candidates.map(pair => pair.reason), ["side_check_pending", "over_budget"])'
        - same(result.census.dropped.map(drop => drop.reason), ["prior", "prior", "twin", "over_budget"])
        - '!("twin_of" in calls.judge[0].records[0].b)'

  - name: the pair that more scanners flagged is judged first, and the backlog is carried
    input: {pool: [*o1, *o2, *o3, *o4, *o5], judgment_budget: 1, candidates: [{a: o5, b: o1}, {a: o1, b: gone}]}
    replies:
      scanners: [{pairs: [{a: o1, b: o2}, {a: o3, b: o4}]}, {pairs: [{a: o3, b: o4}]}, {pairs: []}]
      judge: [{verdicts: [{pair_id: p3, label: tension, confidence: 0.5}]}]
    expect:
      code: W116
      checks:
        - same(result.candidates.map(pair => pair.b + " " + pair.reason), ["o2 over_budget", "o5 over_budget", "gone not_in_pool"])

  - name: a verdict stands until its assertion changes or it is asked for again
    input:
      pool: [*o1, *o2, *o3, *o4, *o5]
      prior_pairs:
        - {a: o1, b: o2, label: tension, pair_digest: 735c9e8d714f550a0fae9a97}
        - {a: o3, b: o4, pair_digest: another}
        - [o1, o5]
        - [o2, o3]
      rejudge: [o5, [o3, o2]]
    replies:
      scanners: [{$reply: {pairs: [{a: o1, b: o2}]}, $repeat: 3}]
      judge:
        - verdicts:
            - {pair_id: p2, label: unrelated, confidence: 1}
            - {pair_id: p3, label: unrelated, confidence: 1}
            - {pair_id: p4, label: consistent, confidence: 1}
    expect:
      checks: ['same(result.judged.map(pair => pair.label), ["tension", "consistent", "unrelated", "unrelated"])']

  - name: a re-judge of an unknown id is refused
    input: {pool: [*o1], rejudge: [o9]}
    expect: {status: invalid, code: E202}

  - name: twins of twins make one finding, which keeps every source
    input:
      pool:
        - *o1
        - *o2
        - {occurrence_id: o6, claim_id: c1, document_id: copy, side: opponent, text: It was executed., span: [0, 16], twin_of: o1}
        - {occurrence_id: o7, claim_id: c1, document_id: scan, side: opponent, text: It was executed., span: [0, 16], twin_of: o6,
           meta: {page: 3}}
    replies:
      scanners: [{pairs: [{a: o1, b: o2}]}, {pairs: [{a: o7, b: o2}]}, {pairs: [{a: o1, b: o7}]}]
      judge: [{verdicts: [*p1]}]
    expect:
      checks:
        - same(result.findings[0].a.twins.map(twin => twin.document_id), ["copy", "scan"])
        - result.findings[0].a.twins[1].meta.page === 3 && result.findings[0].flagged_by.length === 2
        - same(result.census.dropped.map(drop => drop.reason), ["twin", "twin"]) && result.complete

  - name: with no pairs the judge is not called
    input: *matter
    replies: {scanners: [{$reply: &none {pairs: []}, $repeat: 3}]}
    expect:
      result: &nothing
        {verdicts: [], findings: [], held: [], census: {candidates: 0, admitted: 0, held: 0, dropped: []},
         complete: true, candidates: [], judged: []}

  - name: an empty pool calls no model
    input: {pool: []}
    expect: {result: *nothing}

  - name: a repeated occurrence id is refused
    input: {pool: [*o1, *o2, *o1]}
    expect: {status: invalid, code: E202}

  - name: a span that runs backwards is refused
    input: {pool: [{occurrence_id: o1, claim_id: c1, document_id: d, side: client, text: Paid., span: [9, 4]}]}
    expect: {status: invalid, code: E202}

  - name: a misspelt field is refused, not ignored
    input: {pool: [{occurrence_id: o1, claim_id: c1, document_id: d, side: client, text: Paid., span: [0, 5], side_cheked: false}]}
    expect: {status: invalid, code: E202}

  - name: an unknown id from the last scanner ends the run
    input: *matter
    replies: {scanners: [*none, *none, {pairs: [{a: o1, b: o9}]}]}
    expect: {status: broken, broken: only ids that are in the pool}

  - name: one failed scanner fails the run
    input: *matter
    replies: {scanners: [*none, *none, {$error: overloaded}]}
    expect: {status: failed, code: E401}

  - name: a scanner may not explain itself
    input: *matter
    replies: {scanners: [{$reply: {pairs: [{a: o1, b: o2, why: They plainly lie.}]}, $repeat: always}]}
    expect: {status: failed, code: E402}

  - name: a pair that the host leaves out is counted as declined
    input: *matter
    replies:
      scanners: &two [{$reply: {pairs: [{a: o1, b: o2}, {a: o3, b: o4}]}, $repeat: 3}]
      admit: [{admitted: [p1]}]
      judge: [{verdicts: [*p1]}]
    expect:
      checks: ['same(result.census.dropped, [{ pair_id: "p2", a: "o3", b: "o4", reason: "declined", flagged_by: result.verdicts[0].flagged_by }])',
               '!result.complete && result.candidates[0].reason === "undecided"']

  - name: the host cannot add a pair
    input: *matter
    replies: {scanners: *two, admit: [{admitted: [p1, p3]}]}
    expect: {status: broken, broken: Admission only narrows}

  - name: the host cannot both admit and hold a pair
    input: *matter
    replies: {scanners: *two, admit: [{admitted: [p1], held: [p1]}]}
    expect: {status: broken, broken: Admission only narrows}

  - name: the host cannot give a reason in its own words
    input: *matter
    replies: {scanners: *two, admit: [{admitted: [], dropped: [{pair_id: p1, reason: We would settle for less.}]}]}
    expect: {status: failed, code: E402}

  - name: the host cannot overspend the budget
    input: {pool: [*o1, *o2, *o3, *o4], judgment_budget: 1}
    replies: {scanners: *two, admit: [{admitted: [p1, p2]}]}
    expect: {status: broken, broken: never over the budget}

  - name: a missing verdict fails closed
    input: *matter
    replies: {scanners: *two, judge: [{verdicts: [*p1]}]}
    expect: &uncovered {status: broken, broken: rules on every pair}

  - name: a repeated verdict fails closed
    input: *matter
    replies: {scanners: &one [{$reply: {pairs: [{a: o1, b: o2}]}, $repeat: 3}], judge: [{verdicts: [*p1, *p1]}]}
    expect: *uncovered

  - name: a verdict on a pair that was not admitted fails closed
    input: {pool: [*o1, *o2, *o3, *o4], judgment_budget: 1}
    replies: {scanners: *two, judge: [{verdicts: [*p1, {pair_id: p2, label: tension, confidence: 0.5}]}]}
    expect: *uncovered

  - name: a verdict on an unknown pair fails closed
    input: *matter
    replies: {scanners: *one, judge: [{verdicts: [{pair_id: p7, label: tension, confidence: 0.5}]}]}
    expect: *uncovered

  - name: prose around the verdicts fails closed, with no repair
    input: *matter
    replies:
      scanners: *one
      judge: ['Here you are: {"verdicts": [{"pair_id": "p1", "label": "tension", "confidence": 0.5}]}']
    expect: {status: failed, code: E402}

  - name: prose inside a verdict fails closed, with no repair
    input: *matter
    replies:
      scanners: *one
      judge: [{verdicts: [{pair_id: p1, label: tension, confidence: 0.5, rationale: They plainly lie.}]}]
    expect: {status: failed, code: E402}

  - name: a twin that has changed since its pair was judged gets a verdict of its own
    input:
      pool: [*o1, *o2, &twin {<<: *o2, occurrence_id: o6, twin_of: o2}]
      prior_pairs: [{a: o1, b: o2, twins: [{occurrence_id: o6, twin_of: o2, digest: earlier}]}]
    replies: {scanners: [{$reply: {pairs: []}, $repeat: 3}], judge: [{verdicts: [*p1]}]}
    expect:
      checks:
        - same(result.verdicts.map(({ a, b }) => [a, b]), [["o1", "o6"]])
        - result.judged.length === 2 && result.judged.every(pair => !("twins" in pair))

  - name: a backlog is warned of, and keeps the twins of its pairs
    input: {pool: [*o1, *o2, *twin], judgment_budget: 0}
    replies: {scanners: [{$reply: {pairs: [{a: o1, b: o2}, {a: o1, b: o6}]}, $repeat: 3}]}
    expect: {warnings: ["(1 over the budget);"], checks: ['same(result.candidates.map(pair => pair.reason), ["over_budget", "twin"])']}

  - name: a candidate whose assertion has left the pool is kept, with a warning
    input: {pool: [], candidates: [{a: o1, b: o2}]}
    expect: {status: ok, code: W116, checks: ['result.candidates[0].reason === "not_in_pool"']}

  - name: a prior pair keeps only those of its flags that are scanners' positions
    input: {pool: [*o1, *o2], prior_pairs: [{a: o1, b: o2, flagged_by: [0, 1, sonnet, 2.5, 3]}]}
    replies: {scanners: &quiet [{$reply: *none, $repeat: 3}]}
    expect: {checks: ['same(result.judged[0].flagged_by, [1, 3])']}

  - name: a twin that comes later is covered by its pair's verdict, and is listed with it
    input: {pool: [*o1, *o2, *twin], prior_pairs: [{a: o1, b: o2, label: tension}]}
    replies: {scanners: [{$reply: {pairs: [{a: o1, b: o6}]}, $repeat: 3}]}
    expect:
      checks:
        - calls.judge.length === 0 && result.complete && same(result.census.dropped.map(drop => drop.reason), ["prior"])
        - same(result.judged.map(pair => pair.twins.map(twin => twin.occurrence_id)), [["o6"]])

  - name: a twin that has left the pool stays listed with its pair, and is not judged
    input:
      pool: [*o1, *o2]
      prior_pairs: [{a: o1, b: o2, twins: [{occurrence_id: o6, twin_of: o2, digest: earlier}]}]
    replies: {scanners: *quiet}
    expect:
      checks:
        - calls.judge.length === 0 && result.complete && result.judged.length === 1
        - same(result.judged[0].twins, input.prior_pairs[0].twins)

  - name: an assertion that is a twin no longer leaves its pair's list, and gets a verdict of its own
    input:
      pool: [*o1, *o2, {<<: *o2, occurrence_id: o6}]
      prior_pairs: [{a: o1, b: o2, twins: [{occurrence_id: o6, twin_of: o2, digest: earlier}]}]
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect:
      checks:
        - same(result.verdicts.map(({ a, b }) => [a, b]), [["o1", "o6"]])
        - result.judged.length === 2 && result.judged.every(pair => !("twins" in pair))

  - name: a host that admits a pair whose verdict stands is warned
    input: {pool: [*o1, *o2], prior_pairs: [[o1, o2]], candidates: []}
    replies: {scanners: *one, admit: [{admitted: [p1]}], judge: [{verdicts: [*p1]}]}
    expect: {status: ok, code: W116, checks: [result.complete && result.verdicts.length === 1]}

  - name: prior pairs with no word of the backlog are warned of
    input: {pool: [*o1, *o2], prior_pairs: [[o1, o2]]}
    replies: {scanners: *quiet}
    expect: {status: ok, code: W116}

  - name: a twin_of that names nothing hides no pair
    input: {pool: [{<<: *o1, twin_of: lost}, {<<: *o2, twin_of: lost}]}
    replies: {scanners: *one, judge: [{verdicts: [*p1]}]}
    expect: {warnings: ['"lost", which is not in the pool, so it marks no duplicate; likewise for 1 more'], checks: [result.verdicts.length === 1]}

  - name: the copy of the backlog stands in for candidates, less a pair that was removed from them with its assertion
    input:
      pool: [*o1, *o2, *o3]
      prior_pairs: [{a: o1, b: o3, backlog: [{a: o1, b: o2}, {a: o1, b: gone, reason: not_in_pool}]}]
      candidates: []
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect: {checks: [result.verdicts.length === 1 && result.candidates.length === 0]}

  # The digests are those of the assertions as they stand here. `earlier` is that of some other wording.
  - name: a waiting pair's twin that has been corrected gets a verdict of its own
    input:
      pool: [*o1, *o2, &near {<<: *o2, occurrence_id: o7, twin_of: o2, text: Nothing was signed.}]
      candidates:
        - &waiting
          a: o1
          b: o2
          digests: [&of-o1 "b50f8a73c283a63f7e8849c2", &of-o2 "169385c0dc421895a2ba734a"]
          twins: [{occurrence_id: o7, twin_of: o2, digest: earlier}]
    replies: {scanners: *quiet, judge: [{verdicts: [*p1, {<<: *p1, pair_id: p2}]}]}
    expect: {checks: [&apart 'same(result.judged.map(pair => [pair.b, "twins" in pair]).sort(), [["o2", false], ["o7", false]])']}

  - name: so does the twin of a pair that is due
    input: {pool: [*o1, *o2, *near], prior_pairs: [{<<: *waiting, pair_digest: due}], candidates: []}
    replies: {scanners: *quiet, judge: [{verdicts: [*p1, {<<: *p1, pair_id: p2}]}]}
    expect: {checks: [*apart]}

  - name: a waiting pair and its twin share a verdict while neither has changed
    input:
      pool: [*o1, *o2, *near]
      candidates: [{<<: *waiting, twins: &as-it-is [{occurrence_id: o7, twin_of: o2, digest: "cc28c5f822eb2d13f4e046a3"}]}]
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect: {checks: [result.judged.length === 1]}

  - name: a twin keeps its verdict when the assertion that stood for it is corrected
    input:
      pool: [*o1, *o2, *near]
      prior_pairs: [{a: o1, b: o2, label: tension, pair_digest: earlier, digests: [*of-o1, earlier], twins: *as-it-is}]
      candidates: []
      judgment_budget: 0
    replies: {scanners: *quiet}
    expect: {checks: ['same(result.judged.map(pair => [pair.b, pair.label]), [["o2", null], ["o7", "tension"]])', '!("twins" in result.candidates[0])']}

  - name: but not when the verdict was still due
    input:
      pool: [*o1, *o2, *near]
      prior_pairs: [{a: o1, b: o2, pair_digest: due, digests: [*of-o1, earlier], twins: *as-it-is}]
      candidates: []
    replies: {scanners: *quiet, judge: [{verdicts: [*p1, {<<: *p1, pair_id: p2}]}]}
    expect: {checks: [*apart]}

  - name: a verdict that a pair has through its twins goes when they part, and no other does
    input:
      pool: [*o1, *o2, *o3, *near, {<<: *o2, occurrence_id: o6}]
      prior_pairs: [{a: o1, b: o6, through: [o1, o2]}, {a: o3, b: o7, through: [o3, o2]}]
      candidates: []
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect: {checks: ['same(result.verdicts.map(pair => pair.b), ["o6"])']}

  - name: a due pair within one original gives way to a twin from elsewhere
    input:
      pool: [{<<: *o1, original_id: lease}, {<<: *o2, original_id: lease}, *near]
      prior_pairs: [{a: o1, b: o2, pair_digest: due, digests: [*of-o1, *of-o2], twins: *as-it-is}]
      candidates: []
    replies: {scanners: *quiet, judge: [{verdicts: [{<<: *p1, pair_id: p2}]}]}
    expect:
      warnings: [share an `original_id`]
      checks: ['same(result.verdicts.map(pair => pair.b), ["o7"])', 'result.judged[0].backlog[0].marked']

  - name: waiting twins with no digests are judged apart if they differ
    input:
      pool: [*o1, *o2, *near]
      candidates: [{a: o1, b: o2, reason: over_budget, scan: earlier}, {a: o1, b: o7, reason: twin, scan: earlier}]
    replies: {scanners: *quiet, judge: [{verdicts: [*p1, {<<: *p1, pair_id: p2}]}]}
    expect: {checks: [result.verdicts.length === 2]}

  - name: a stale candidate whose pair has been judged reopens nothing
    input: {pool: [*o1, *o2, *near], prior_pairs: [[o1, o2]], candidates: [*waiting]}
    replies: {scanners: *quiet}
    expect: {checks: [result.complete && result.verdicts.length === 0]}

  - name: pairs are numbered by their lower id
    input: {pool: [*o1, *o2, *o3, *o4], judgment_budget: 0}
    replies: {scanners: [{$reply: {pairs: [{a: o3, b: o2}, {a: o4, b: o1}]}, $repeat: 3}]}
    expect: {checks: ['same(result.candidates.map(pair => pair.a), ["o1", "o2"])']}

  - name: a backlog lists an assertion's twins once, and is copied once
    input: {pool: [*o1, *o2, *o3, *o4, *near], prior_pairs: [[o3, o4]], candidates: [], judgment_budget: 0}
    replies: {scanners: [{$reply: {pairs: [{a: o1, b: o2}, {a: o2, b: o3}]}, $repeat: 3}]}
    expect:
      checks:
        - same(result.candidates.map(pair => "twins" in pair && pair.twins.length), [1, false])
        - result.judged[0].backlog.length === 2

  - name: a later pair of the backlog has the twins that were listed with an earlier one
    input:
      pool: [*o1, *o2, *o3, *near]
      candidates: [*waiting, {a: o2, b: o3, digests: [*of-o2, earlier]}]
      judgment_budget: 0
    replies: {scanners: *quiet}
    expect: {checks: ['same(result.candidates.map(pair => pair.a + pair.b), ["o1o2", "o1o7", "o2o3", "o3o7"])']}

  - name: a pair that waits unchanged is not due, with or without twins
    input:
      pool: [*o1, *o2, *o3, *near]
      candidates: [{<<: *waiting, twins: *as-it-is}, {a: o1, b: o3, reason: over_budget, scan: earlier}]
      judgment_budget: 0
    replies: {scanners: *quiet}
    expect: {checks: [result.judged.length === 0, 'result.candidates[0].twins.length === 1']}

  - name: only the twin that has changed splits off, and one that is gone stays listed
    input:
      pool: [*o1, *o2, *near, *twin]
      prior_pairs:
        - a: o1
          b: o2
          twins:
            - {occurrence_id: o7, twin_of: o2, digest: "cc28c5f822eb2d13f4e046a3"}
            - {occurrence_id: o6, twin_of: o2, digest: earlier}
            - {occurrence_id: gone, twin_of: o2, digest: earlier}
      candidates: []
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect:
      warnings: []
      checks: ['same(result.judged.map(pair => "twins" in pair && pair.twins.map(twin => twin.occurrence_id)), [["o7", "gone"], false])']

  - name: a due pair is offered without its twins
    input:
      pool: [*o1, *o2, *near]
      prior_pairs: [{a: o1, b: o2, pair_digest: due, digests: [*of-o1, *of-o2], twins: *as-it-is}]
      candidates: []
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect: {checks: [result.census.candidates === 1]}

  - name: one original for two documents that share no text is warned of
    input: {pool: [{<<: *o1, original_id: keine}, {<<: *o2, original_id: keine}]}
    replies: {scanners: *one}
    expect: {warnings: [share an `original_id`]}

  - name: one original for one document is not
    input: {pool: [{<<: *o1, original_id: lease}, {<<: *o2, original_id: lease, document_id: notice}]}
    replies: {scanners: *one}
    expect: {warnings: [], checks: [result.verdicts.length === 0]}

  - name: waiting pairs are refused as prior pairs
    input: {pool: [*o1, *o2], prior_pairs: [{a: o1, b: o2, reason: over_budget, scan: earlier}]}
    expect: {status: invalid, code: E202}

  - name: so are held pairs
    input: {pool: [*o1, *o2], prior_pairs: [{a: o1, b: o2, reason: side_check_pending}]}
    expect: {status: invalid, code: E202}

  - name: judged pairs are refused as candidates
    input: {pool: [*o1, *o2], candidates: [{a: o1, b: o2, pair_digest: earlier}]}
    expect: {status: invalid, code: E202}

  - name: a re-judge of an assertion needs the prior pairs
    input: {pool: [*o1, *o2], rejudge: [o1]}
    replies: {scanners: *quiet}
    expect: {warnings: ["`prior_pairs` is missing"]}

  - name: flagged twins whose words differ are warned of
    input: {pool: [*o2, *near]}
    replies: {scanners: [{$reply: {pairs: [{a: o2, b: o7}]}, $repeat: 3}]}
    expect: {warnings: [makes them twins]}

  - name: a pair that a mark dropped is remembered while its assertion is away
    input: {pool: [*o1, *o2], prior_pairs: [{a: o1, b: o2, backlog: [{a: o1, b: gone, reason: twin, marked: true}]}]}
    replies: {scanners: *quiet}
    expect: {warnings: [], checks: ['same(result.judged[0].backlog.map(pair => pair.b), ["gone"])']}

  - name: and is listed once while it is here
    input:
      pool: [*o1, *o2, *near]
      prior_pairs: [{a: o1, b: o2, backlog: [{a: o2, b: o7, reason: twin, marked: true, doubted: true}]}]
    replies: {scanners: *quiet}
    expect: {warnings: [], checks: ['result.judged[0].backlog.length === 1']}

  - name: twins whose words have come to differ are warned of
    input:
      pool: [*o1, *o2, *near]
      prior_pairs: [{a: o1, b: o2, backlog: [{a: o2, b: o7, reason: twin, marked: true, doubted: false}]}]
    replies: {scanners: *quiet}
    expect: {warnings: [makes them twins]}

  - name: an empty backlog needs the prior pairs too
    input: {pool: [*o1, *o2], candidates: []}
    replies: {scanners: *quiet}
    expect: {warnings: ["`prior_pairs` is missing"]}

  - name: so does a backlog to which you have added a pair
    input: {pool: [*o1, *o2], candidates: [{a: o1, b: o2, scan: earlier}, {a: o2, b: o1}]}
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect: {warnings: ["`prior_pairs` is missing"]}

  - name: a list of pairs of your own needs no prior pairs
    input: {pool: [*o1, *o2], candidates: [{a: o1, b: o2}]}
    replies: {scanners: *quiet, judge: [{verdicts: [*p1]}]}
    expect: {warnings: []}
