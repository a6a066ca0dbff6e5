//! How each measure of a study is shown, and which stand together.

use crate::report::figure::{Axis, Kind};
use crate::report::scale::compact;
use crate::study::Measure::{self, *};
use crate::study::Truth;
use crate::text::significant;

/// A figure, with a panel for each measure.
pub(super) struct Theme {
    pub id: &'static str,
    pub title: &'static str,
    pub caption: &'static str,
    pub measures: &'static [Measure],
}

pub(super) const THEMES: [Theme; 6] = [
    Theme {
        id: "ess",
        title: "Effective sample size",
        caption: "What a run is worth. The estimates should lie on the exact ESS; the realised ESS comes from the errors \
                  themselves, so it is true of any sampler.",
        measures: &[EssMean, RealisedEss, EssRatio, EssPerSecond, EssBulk, EssTail],
    },
    Theme {
        id: "verdicts",
        title: "Verdicts",
        caption: "How the runs were judged. A right sampler almost never fails, and passes once its runs are long enough.",
        measures: &[PassRate, FailRate, InconclusiveRate, UndefinedRate],
    },
    Theme {
        id: "coverage",
        title: "Coverage",
        caption: "How often an estimate is within 1.96 of its own standard errors of the exact value. Honest errors give 95%.",
        measures: &[MeanCoverage, SdCoverage],
    },
    Theme {
        id: "errors",
        title: "Bias and error",
        caption: "The average and the root mean square error of each estimate. Without a bias, one bar in twenty misses zero.",
        measures: &[
            MeanBias, MeanRmse, SdBias, SdRmse, MedianBias, MedianRmse, Q5Bias, Q5Rmse, Q95Bias, Q95Rmse,
        ],
    },
    Theme {
        id: "rhat",
        title: "R-hat",
        caption: "R-hat over the replicates. The exact curve is the typical split R-hat of converged chains; the \
                  rank-normalised one that is measured falls below it where chains are very slow.",
        measures: &[RhatMedian, RhatMean, RhatQ5, RhatQ95],
    },
    Theme {
        id: "alarms",
        title: "Alarms",
        caption: "Whether the usual thresholds catch inaccurate runs, whose mean is over 0.1 posterior sds out. An alarm is \
                  R-hat above 1.01 or ESS below 400. It is false if the run is accurate; an inaccurate run without one is a miss.",
        measures: &[
            RhatAlarmRate,
            EssAlarmRate,
            RhatFalseAlarmRate,
            EssFalseAlarmRate,
            RhatMissRate,
            EssMissRate,
            FalseAlarmRate,
            MissRate,
            InaccurateRate,
            NestedAlarmRate,
        ],
    },
];

pub(super) const HEATMAPS: [Measure; 6] = [EssMean, EssRatio, PassRate, MeanCoverage, RhatMedian, MeanRmse];

/// The measures that are drawn against the number of draws.
pub(super) const SO_FAR: [Measure; 6] =
    [MeanRmse, EssMean, RhatMedian, MeanCoverage, FalseAlarmRate, MissRate];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Rate,
    Bias,
    Rmse,
    Ess,
    Speed,
    Ratio,
    Rhat,
}

/// A measure's exact value, in its unit.
type ExactValue = fn(&Truth) -> Option<f64>;

/// A measure's title, unit and exact value.
pub(super) fn describe(measure: Measure) -> (&'static str, Unit, ExactValue) {
    let rate = |title| (title, Unit::Rate, (|_| None) as ExactValue);
    let bias = |title| (title, Unit::Bias, (|_| Some(0.0)) as ExactValue);
    let rmse = |title| (title, Unit::Rmse, (|_| None) as ExactValue);
    match measure {
        PassRate => rate("Pass"),
        FailRate => rate("Fail"),
        InconclusiveRate => rate("Inconclusive"),
        UndefinedRate => rate("A statistic is undefined"),
        MeanBias => bias("Bias of the mean"),
        SdBias => bias("Bias of the sd"),
        Q5Bias => bias("Bias of the 5% quantile"),
        MedianBias => bias("Bias of the median"),
        Q95Bias => bias("Bias of the 95% quantile"),
        MeanRmse => ("RMSE of the mean", Unit::Rmse, |exact| Some(exact.ess_mean?.sqrt().recip())),
        SdRmse => rmse("RMSE of the sd"),
        Q5Rmse => rmse("RMSE of the 5% quantile"),
        MedianRmse => rmse("RMSE of the median"),
        Q95Rmse => rmse("RMSE of the 95% quantile"),
        MeanCoverage => ("Coverage of the mean", Unit::Rate, |_| Some(95.0)),
        SdCoverage => ("Coverage of the sd", Unit::Rate, |_| Some(95.0)),
        EssMean => ("Estimated ESS of the mean", Unit::Ess, |exact| exact.ess_mean),
        RealisedEss => ("Realised ESS", Unit::Ess, |exact| exact.ess_mean),
        EssRatio => ("Estimated over exact ESS", Unit::Ratio, |_| Some(1.0)),
        EssBulk => ("Bulk ESS", Unit::Ess, |_| None),
        EssTail => ("Tail ESS", Unit::Ess, |_| None),
        EssPerSecond => ("Speed", Unit::Speed, |_| None),
        RhatMean => ("Mean R-hat", Unit::Rhat, |exact| exact.rhat_basic),
        RhatMedian => ("Median R-hat", Unit::Rhat, |exact| exact.rhat_basic),
        RhatQ5 => ("5% quantile of R-hat", Unit::Rhat, |_| None),
        RhatQ95 => ("95% quantile of R-hat", Unit::Rhat, |_| None),
        InaccurateRate => rate("Inaccurate"),
        NestedAlarmRate => rate("Nested R-hat: alarms"),
        RhatAlarmRate => rate("R-hat: alarms"),
        RhatFalseAlarmRate => rate("R-hat: false alarms"),
        RhatMissRate => rate("R-hat: misses"),
        EssAlarmRate => rate("ESS: alarms"),
        EssFalseAlarmRate => rate("ESS: false alarms"),
        EssMissRate => rate("ESS: misses"),
        FalseAlarmRate => rate("Either: false alarms"),
        MissRate => rate("Both: misses"),
    }
}

impl Unit {
    pub fn axis(self) -> Axis {
        match self {
            Self::Rate => Axis::linear("% of runs"),
            Self::Bias => Axis::linear("posterior sds"),
            Self::Rmse => Axis::new("posterior sds", Kind::Log),
            Self::Ess => Axis::new("ESS", Kind::Log),
            Self::Speed => Axis::new("ESS per second", Kind::Log),
            Self::Ratio => Axis::linear("ratio"),
            Self::Rhat => Axis::linear("R-hat"),
        }
    }

    pub fn text(self, value: f64) -> String {
        match self {
            Self::Rate => format!("{value:.0}%"),
            Self::Ess | Self::Speed => compact(value, 3),
            Self::Rhat => significant(value, 4),
            Self::Ratio => format!("{value:.2}"),
            Self::Bias | Self::Rmse => significant(value, 2),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_measure_is_in_one_figure() {
        let mut shown: Vec<_> = THEMES.iter().flat_map(|theme| theme.measures).copied().collect();
        shown.sort();
        assert_eq!(shown, Measure::ALL);
    }
}
