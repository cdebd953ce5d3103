//! Reports as JUnit XML, which CI systems show as tests.

use lakemirror::{Report, Status};

/// A test case for each report, whose text `describe` gives.
pub fn document(reports: &[Report], describe: fn(&Report) -> String) -> String {
    let case = |report: &Report| {
        let text = describe(report);
        let (message, text) = (escape(text.lines().next().unwrap_or_default()), escape(&text));
        let outcome = match report.status {
            Status::Differs => format!("<failure message=\"{message}\">{text}</failure>"),
            _ if !report.is_success() => format!("<error message=\"{message}\">{text}</error>"),
            _ => format!("<system-out>{text}</system-out>"),
        };
        let name = escape(&report.source);
        format!(
            "    <testcase classname=\"lakemirror.verify\" name=\"{name}\">{outcome}</testcase>\n"
        )
    };
    let failures = reports.iter().filter(|report| report.status == Status::Differs).count();
    let errors = reports.iter().filter(|report| !report.is_success()).count() - failures;
    let counts = format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\"", reports.len());
    let cases: String = reports.iter().map(case).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
         <testsuite name=\"lakemirror verify\" {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

/// XML has no way at all to write most control characters, so those are replaced.
fn escape(text: &str) -> String {
    let is_forbidden = |c: char| (c < ' ' && !"\t\n".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
    quick_xml::escape::escape(text.replace(is_forbidden, "\u{fffd}")).into_owned()
}
