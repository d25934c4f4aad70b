# .github/workflows/check.yml, in a data repository that has its tagledger.yaml at the top.
name: Check the data
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          # HEAD is the pull request, merged. Its first parent is the target branch.
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Set this variable to a wheel's URL, or to git+URL@TAG of tagledger's repository.
      - run: pip install "$PACKAGE"
        env:
          PACKAGE: ${{ vars.TAGLEDGER_PACKAGE }}
      - run: tagledger check --base HEAD^ --format github
      - if: ${{ !cancelled() }}
        run: tagledger check --base HEAD^ --format markdown >> "$GITHUB_STEP_SUMMARY"
