"""Print a table's odds ratios, standard errors and diagnostics.

Every column but the label is a term. Words are categories, each compared with its first level.
Incomplete rows, and terms that others imply, are left out and listed at the top.

examples:
  fastlogit summary admissions.csv --label admit --category rank
  fastlogit summary visits.csv --label cured --cluster clinic --base drug=placebo --json
  fastlogit summary admissions.csv --formula "admit ~ gre + gpa * C(rank)" --anova
  fastlogit summary doses.csv --label died --trials exposed
  fastlogit summary poll.csv --label voted --survey-weight pw --cluster psu --strata region
  fastlogit summary patients.csv --label died --firth --profile --plot odds.png"""

import argparse
import json

import fastlogit
from fastlogit.cli import options
from fastlogit.cli.output import check_plot, say, show

ROLES = {
    "weight": "how many identical rows each row stands for",
    "survey_weight": "sampling weights, which bring a survey's standard errors",
    "strata": "the survey's strata",
    "trials": "each row's trials, of which the label counts the successes",
    "failures": "each row's failures, in place of --trials",
    "offset": "added to the log-odds",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a table; - is standard input")
    options.add_column_options(parser)
    model = parser.add_argument_group("the model").add_argument
    model("--formula", metavar="TEXT", help="the label and terms, such as 'y ~ log(a) + b * c'")
    model("--reference", metavar="CLASS", help="the label to compare with; default: the first")
    purpose = "the level of a category to compare with; may be repeated"
    model("--base", dest="bases", action="append", type=_base, metavar="COLUMN=LEVEL", help=purpose)
    model("--degree", type=options.count, metavar="N", help="2 adds squares, products")
    for name, purpose in ROLES.items():
        model(f"--{name.replace('_', '-')}", metavar="COLUMN", help=purpose)
    purpose = "a cell that means no value, in place of NA, N/A, NULL, ? and such; may be repeated"
    model("--na", dest="na_values", action="append", metavar="CELL", help=purpose)
    model("--firth", action="store_true", help="finite estimates even if the classes are separated")
    errors = parser.add_argument_group("uncertainty")
    errors.add_argument(
        "--level", type=options.share, default=0.95, metavar="P", help="of intervals; default: 0.95"
    )
    choice = errors.add_mutually_exclusive_group().add_argument
    choice("--robust", dest="cov", action="store_const", const="robust", help="sandwich errors")
    choice("--cluster", metavar="COLUMN", help="standard errors robust within a column's groups")
    choice("--profile", action="store_true", help="intervals from the profile likelihood")
    output = parser.add_argument_group("output").add_argument
    output("--effects", action="store_true", help="also print the average marginal effects")
    output("--anova", action="store_true", help="also print a test of each term as a whole")
    output("--json", action="store_true", help="print JSON instead of tables")
    output("--plot", metavar="OUT.png", help="also draw the odds ratios and diagnostics")
    options.add_input_options(parser, svmlight=False)


def run(args: argparse.Namespace) -> None:
    from fastlogit.files.cells import FIRST_ROW
    from fastlogit.stats.confidence import critical_value
    from fastlogit.stats.rendering import plain

    critical_value(args.level)
    figures = args.plot and check_plot(args.plot, args.files)
    columns = options.given(args, "kinds", "decimal", "degree", "cluster", "na_values", *ROLES)
    model = options.given(args, "formula", "reference", "cov", "firth", "n_jobs")
    fit = fastlogit.infer_files(
        options.files(args), bases=dict(args.bases or ()), **columns, **model
    )
    ending = ", with the columns:" if fit.encoder else "."
    say(f"Read {fit.n_rows + len(fit.dropped):,} rows{ending}")
    for line in fit.encoder.describe().splitlines() if fit.encoder else ():
        say(f"  {line}")
    method, checks = "profile" if args.profile else "wald", fit.diagnostics(FIRST_ROW)
    if figures:
        figure = figures.fit_figure(fit, level=args.level, method=method, first_row=FIRST_ROW)
        figures.save(figure, args.plot)
    if args.json:
        fields = fit.to_dict(args.level, method) | checks.to_dict()
        if args.effects:
            fields["marginal_effects"] = plain(fit.marginal_effects_table(args.level))
        if args.anova:
            fields["anova"] = plain(fit.anova())
        show(json.dumps(fields, indent=2))
        return
    parts: list[object] = [fit.summary(args.level, method)]
    if args.anova:
        parts += ["Each term, given all others but the interactions that contain it:", fit.anova()]
    if args.effects:
        heading = "Average marginal effects on the probability, of a unit or of a level:"
        parts += [heading, fit.marginal_effects_table(args.level)]
    show(*parts, checks, sep="\n\n")


def _base(setting: str) -> tuple[str, str]:
    name, equals, level = setting.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"must be COLUMN=LEVEL, not {setting!r}")
    return name, level
