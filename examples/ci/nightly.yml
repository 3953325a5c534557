# The comparator's live lane, for a checkout of troth. Without the key or a handle, each eval exits 2 having
# sent nothing, so the job fails: a lane that did not run is never reported as passed.
name: comparator live lane
on:
  schedule: [{cron: "17 3 * * *"}]
  workflow_dispatch:
permissions: {contents: read}
jobs:
  live:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: {eval: [golden, parity, exfiltration]}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      - run: pip install .
      - run: >-
          troth eval ../../evals/comparator/live-${{ matrix.eval }}.eval.yaml --limit calls=500
          --html report.html --markdown "$GITHUB_STEP_SUMMARY"
        working-directory: examples/comparator
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
          SCANNER_SONNET_MODEL: ${{ vars.SCANNER_SONNET_MODEL }}
          SCANNER_GROK_MODEL: ${{ vars.SCANNER_GROK_MODEL }}
          SCANNER_GEMINI_MODEL: ${{ vars.SCANNER_GEMINI_MODEL }}
          JUDGE_SOL_MODEL: ${{ vars.JUDGE_SOL_MODEL }}
      - uses: actions/upload-artifact@v6
        if: always()
        with: {name: "${{ matrix.eval }}", path: examples/comparator/report.html}
