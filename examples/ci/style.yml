# For .github/workflows/. It expects a model in style-model/, and fairseq_dlsm in requirements.txt.
name: style
on: pull_request
permissions:
  actions: read
  contents: read
  security-events: write
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt
      - run: dlsm check style-model --to house docs/ --sarif > style.sarif
      - if: always()
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: style.sarif
