"""Write a label and the probabilities for each row, as CSV, JSON Lines or Parquet.

examples:
  fastlogit predict spam.model inbox.csv --id message_id -o scores.csv
  fastlogit predict spam.model mail.jsonl --keep --only ham --min-probability 0.9 -o clean.jsonl
  fastlogit predict tags.model posts.parquet --top 3 -o tags.parquet
  echo "You have won a prize" | fastlogit predict spam.model -

Rows keep their order. A model of text also takes plain lines, a text to each."""

import argparse

import fastlogit
from fastlogit.cli import options
from fastlogit.cli.output import counted, say
from fastlogit.io.streams import check_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_arguments(parser)
    purpose = "pass over records that cannot be read, and count them"
    parser.add_argument("--skip-bad", action="store_true", help=purpose)
    add = parser.add_argument_group("writing").add_argument
    purpose = "a name that ends in .csv, .tsv, .jsonl or .parquet; default: standard output"
    add("-o", "--output", default="-", metavar="OUT", help=purpose)
    purpose = "if OUT does not tell; default: csv or, with --keep, the input's"
    add("--output-format", choices=("csv", "tsv", "jsonl", "parquet"), help=purpose)
    add("--id", action="append", metavar="COLUMN", help="copy this column; may be repeated")
    add("--keep", action="store_true", help="copy each record, unaltered")
    purpose = "the K likeliest labels, or all for a column each; default: all up to 100, else 5"
    add("--top", type=lambda k: k if k == "all" else options.count(k), metavar="K", help=purpose)
    purpose = "write only the rows that are given this label; may be repeated"
    add("--only", action="append", metavar="LABEL", help=purpose)
    purpose = "give no label that is less likely than this"
    add("--min-probability", type=options.share, metavar="P", help=purpose)
    purpose = "write ids and labels exactly, even if a spreadsheet or terminal would obey them"
    add("--verbatim", action="store_true", help=purpose)


def run(args: argparse.Namespace) -> None:
    check_output(args.output, [args.model, *args.files])
    model = options.classifier(args.model, args.n_jobs, args.threshold)
    names = "output_format", "top", "keep", "only", "min_probability", "skip_bad", "verbatim"
    files, given = options.files(args), options.given(args, *names)
    counts = fastlogit.write_predictions(model, files, args.output, **given)
    if args.only:
        say(f"Wrote {counts.n_written:,} of {counted(counts.n_scored, 'row')}.")
