# Scripted replies test the program, not a model.
subject: docs-drift
cases:
  - name: a stale default is found from both sides
    input: {corpus_a: "def fetch(url, timeout=10): ...", corpus_b: The timeout defaults to 30 seconds.}
    replies:
      reader: [{$reply: It gives a default of 10., $repeat: 3}, {$reply: It sets a default of 30., $repeat: 3}]
      sync_analyst:
        - summary: The documented default differs.
          mismatches: [{expected: 10 seconds, found: 30 seconds, kind: contradicted, readers: [1, 2, 3]}]
        - summary: The coded default differs.
          mismatches: [{expected: 30 seconds, found: 10 seconds, kind: contradicted, readers: [1, 2, 3]}]
    expect:
      checks:
        - "!result.in_sync && result.a_to_b.drift.length === 1 && result.b_to_a.drift.length === 1"
        - result.a_to_b.to === "the documentation"

  - name: one reader's stray guess is not drift
    input: {corpus_a: "def fetch(url, timeout=10): ...", corpus_b: The timeout defaults to 10 seconds.}
    replies:
      reader: [It describes proxy support., {$reply: The default is 10 seconds., $repeat: 5}]
      sync_analyst:
        - summary: One reader expected proxies.
          mismatches: [{expected: proxy support, found: no mention, kind: missing, readers: [1]}]
        - {summary: Every prediction holds., mismatches: []}
    expect:
      checks:
        - result.in_sync && result.a_to_b.unconfirmed.length === 1
