"""Measure a model against labelled rows.

examples:
  fastlogit evaluate spam.model held-out.csv
  fastlogit evaluate spam.model held-out.csv --threshold 0.9 --json
  fastlogit evaluate spam.model held-out.csv --plot curves.png"""

import argparse
import json

import fastlogit
from fastlogit.cli import options
from fastlogit.cli.output import check_plot, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_arguments(parser)
    parser.add_argument("--label", metavar="COLUMN", help="default: the one used in training")
    purpose = "the class that precision, recall and --threshold speak of; default: the model's"
    parser.add_argument("--positive", metavar="LABEL", help=purpose)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument("--plot", metavar="OUT.png", help="also draw the curves; PNG, SVG or PDF")


def run(args: argparse.Namespace) -> None:
    figures = args.plot and check_plot(args.plot, [args.model, *args.files])
    model = options.classifier(args.model, args.n_jobs, args.threshold)
    if args.threshold is not None and args.positive is not None:
        from fastlogit.files.labels import class_called
        from fastlogit.linear_model.base import threshold_of

        positive = class_called(args.positive, model.classes_, "positive")
        model.set_params(threshold=threshold_of(model, positive))  # which may be the other's
    report = fastlogit.evaluate_files(model, options.files(args), positive=args.positive)
    if figures:
        figures.save(figures.report_figure(report), args.plot)
    show(json.dumps(report.to_dict(), indent=2) if args.json else report)
