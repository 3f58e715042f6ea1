"""Table 2 of Chan, Goswami, Kittler and Christmas (2011) on any protocol with dev rows."""

from pathlib import Path

from script import markdown, parser_for, print_result, run

from asmlip.errors import InputError
from asmlip.io import read_protocol
from asmlip.metrics.tables import counts, interval, percent

CLASSIFIERS = {"NC+KDA": "kda", "χ²": "chi2", "NC+LDA": "lda"}

# Evaluation EER / test HTER on XM2VTS, in Lausanne configurations I and II.
PUBLISHED = {
    "lbp-kda": ("0.48% / 0.56%", "0.51% / 0.79%"),
    "locp-kda": ("0.50% / 0.24%", "0.29% / 0.40%"),
    "locp-chi2": ("2.99% / 3.86%", "4.27% / 3.97%"),
    "locp-lda": ("0.33% / 0.65%", "0.76% / 0.95%"),
}


def table(options):
    if not any(row.role == "dev" for row in read_protocol(options.protocol)):
        raise InputError(f"{options.protocol}: the table needs dev rows, to choose thresholds.")
    titles = {
        f"{code}-{classifier}": f"{title}, {code.upper()}"
        for title, classifier in CLASSIFIERS.items()
        for code in ("lbp", "locp")
    }
    result = run(options.protocol, list(titles), options.protocol.stem, options)
    rows = [
        [
            titles[name],
            percent(own.dev_eer.value),
            percent(own.hter.value),
            interval(own.hter),
            counts(own.hter),
            *PUBLISHED.get(name, ("", "")),
        ]
        for name, own in result.systems.items()
    ]
    header = ["System", "Dev EER", "Test HTER", "95% interval", "Errors", "Paper, I", "Paper, II"]
    return (
        f"{markdown(header, rows)}\n\nMeasured on {options.protocol.name}. The last two columns "
        "are the paper's EER / HTER on XM2VTS, in Lausanne configurations I and II."
    )


if __name__ == "__main__":
    parser = parser_for(__doc__, "chan-table")
    parser.add_argument("protocol", type=Path)
    print_result(parser, table)
