# Copy to .github/workflows/. It needs no key, so it is safe on pull requests from forks.
name: troth
on: [push, pull_request]
permissions: {contents: read}
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with: {python-version: "3.12"}
      # Set the repository variable TROTH_SOURCE to git+URL@COMMIT, where URL is troth's repository.
      - run: pip install "$TROTH_SOURCE"
        env: {TROTH_SOURCE: "${{ vars.TROTH_SOURCE }}"}
      - run: troth check --strict --format github composites
      - run: troth test composites --mutate --min-score 0.9
