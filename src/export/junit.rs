//! JUnit XML, which most CI systems show as a test result.

use maud::{PreEscaped, html};

use super::describe::Overview;
use crate::record::Record;
use crate::text::printable;
use crate::verdict::Status;

/// One line of a test report.
pub(crate) struct TestCase {
    pub name: String,
    pub status: Status,
    pub seconds: f64,
    pub lines: Vec<String>,
}

/// A record as one test case, with the outcome that [`Record::status`] gives.
pub fn junit(record: &Record, strict: bool) -> String {
    let Overview { reasons, verdict, warnings, headline, .. } = Overview::new(record, 0, false);
    let meaning = Vec::from_iter(verdict.map(|(_, meaning)| meaning));
    let lines = [reasons, meaning, warnings, record.notes.clone(), vec![headline]].concat();
    let seconds = record.timing.sampling_seconds.unwrap_or(0.0) + record.timing.diagnostics_seconds;
    suite(&[TestCase { name: record.name.clone(), status: record.status(strict), seconds, lines }])
}

/// An inconclusive case is an error, as its exit code is, so that it cannot be taken for a pass.
pub(crate) fn suite(cases: &[TestCase]) -> String {
    let with = |status: Status| cases.iter().filter(|case| case.status == status).count();
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            testsuite name="gibbsbench" tests=(cases.len()) failures=(with(Status::Fail)) errors=(with(Status::Inconclusive)) {
                @for case in cases {
                    @let lines: Vec<_> = case.lines.iter().map(|line| printable(line)).collect();
                    @let (first, all) = (lines.first().cloned().unwrap_or_default(), lines.join("\n"));
                    testcase classname="gibbsbench" name=(printable(&case.name)) time=(format!("{:.3}", case.seconds)) {
                        @match case.status {
                            Status::Pass => system-out { (all) },
                            Status::Fail => failure type="fail" message=(first) { (all) },
                            Status::Inconclusive => error type="inconclusive" message=(first) { (all) },
                        }
                    }
                }
            }
        }
    };
    xml.into_string() + "\n"
}
