"""`kerassurv validate`: nested cross-validation of what `fit` would do with the same flags."""

from argparse import Namespace

import kerassurv as ks
from kerassurv.cli import results
from kerassurv.cli.cohort_file import column, columns
from kerassurv.cli.training import arguments_of_fit, given_settings, sound_study
from kerassurv.cli.wording import print_table, say
from kerassurv.metrics.cohort import Cohort
from kerassurv.metrics.subgroups import read_groups


def validate(options: Namespace) -> None:
    results.check_flags(options, [options.table, *(options.prior or ())])
    study = sound_study(options)
    assert study.cohort is not None
    table = study.rows.table
    by = column(table, options.by, "--by") if options.by else None
    subgroups = columns(table, options.subgroups, "--subgroups")
    # A column that makes no subgroups is refused now, and not after the training.
    for _, groups in subgroups.items():
        read_groups(groups, Cohort(study.cohort.outcome))

    data = arguments_of_fit(study, options)
    say("Validating ...")
    net = ks.SurvivalNet(**given_settings(options), trusted=study.trusted, verbose=1)
    found = ks.validate(net, **data, times=options.times, folds=options.outer_folds, by=by, cause=options.cause)

    if options.report:
        title = f"Validation on {options.table.name}"
        details = {"title": title, "time_unit": study.roles.unit, "by": subgroups, "left_out": study.rows.left_out}
        results.write_report(options, found, study.X, study.rows.y, **details)
    print_table(found.fits if options.prior else found.fits.drop(columns="eta"))
    held_out = found.out_of_fold
    scored = results.Scored(held_out.outcome, held_out.compared, options.times, found.scores)
    results.show(scored, subgroups.iloc[held_out.rows], options)
    if found.variation is not None:
        print(f"How much the scores vary by {options.by}:")
        print_table(found.variation)
