//! Reports as one HTML page that needs no other file and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Report, Status};
use crate::clock::now_ms;
use crate::model::{Condition, Effect, Finding, Format, Reader};

const REFRESH_SECONDS: u32 = 10;
/// Even if a name did get through as markup, it could load and run nothing.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const STYLE: &str = "
    :root { color-scheme: light dark; font: 14px/1.4 system-ui, sans-serif }
    body { margin: 2em }
    table { border-collapse: collapse }
    th, td { padding: .3em .7em; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }
    tbody th, li { font-weight: normal; overflow-wrap: anywhere }
    td { white-space: nowrap }
    td:last-child { white-space: normal; max-width: 40em }
    ul { margin: 0; padding-left: 1.2em }
    .good { background: #2a52 } .caution { background: #ea03 } .bad { background: #e333 }
";

/// A page of tables against readers, with each table's status, lag and findings.
pub fn html_page(reports: &[Report]) -> String {
    page(reports, None).into_string()
}

/// The same page, which has the browser load it again every few seconds.
pub fn live_page(reports: &[Report]) -> String {
    page(reports, Some(REFRESH_SECONDS)).into_string()
}

fn page(reports: &[Report], refresh_seconds: Option<u32>) -> Markup {
    let mut reports: Vec<_> = reports.iter().collect();
    reports.sort_by_key(|report| (report.is_success(), &report.source));
    let stalled = reports.iter().filter(|report| !report.is_success()).count();
    let time = chrono::DateTime::from_timestamp(now_ms() / 1000, 0).unwrap_or_default();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                @if let Some(seconds) = refresh_seconds {
                    meta http-equiv="refresh" content=(seconds);
                }
                title { "lakemirror" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                h1 { "lakemirror" }
                p { "Tables: " (reports.len()) ". Refused or failed: " (stalled) ". As of " (time) "." }
                table {
                    thead { tr {
                        th { "Table" } th { "Status" } th { "Version" } th { "Lag" }
                        @for reader in Reader::ALL { th { (reader.name()) } }
                        th { "Findings" }
                    } }
                    tbody { @for report in reports { (row(report)) } }
                }
                p {
                    "\u{201c}No finding\u{201d} is complete only for the readers that a sync looks "
                    "out for: the default ones, and those that --readers names."
                }
            }
        }
    }
}

fn row(report: &Report) -> Markup {
    let lag = report.lag.as_ref().filter(|lag| lag.versions > 0 || lag.seconds > 0);
    html! {
        tr {
            th scope="row" { (report.source) }
            td class=(if report.is_success() { "good" } else { "bad" }) { (report.status) }
            td { (report.position.as_deref().unwrap_or_default()) }
            td { @if let Some(lag) = lag { (lag) } }
            @for reader in Reader::ALL {
                @let (class, text) = verdict(report, reader);
                td class=(class) { (text) }
            }
            td { ul {
                @if let Some(error) = &report.error { li { (error) } }
                @if let Some(cure) = &report.cure { li { "Cured by " code { (cure.flags) } } }
                @for gap in &report.skipped { li { (gap) } }
                @for finding in &report.findings { li { (finding) } }
            } }
        }
    }
}

/// The class and the text of one reader's cell.
fn verdict(report: &Report, reader: Reader) -> (&'static str, &'static str) {
    let reads_format = match reader {
        Reader::Pyiceberg => report.format == Some(Format::Iceberg),
        Reader::DeltaRs => report.format == Some(Format::Delta),
        _ => report.format.is_some(),
    };
    if !reads_format {
        return ("", "");
    }
    let about_reader = || report.findings.iter().filter(|it| it.readers.contains(&reader));
    let is_wrong = |it: &&Finding| it.effect == Effect::WrongRows;
    if about_reader().filter(is_wrong).any(|it| it.condition != Some(Condition::TimeZone)) {
        ("bad", "wrong rows")
    } else if about_reader().any(|finding| finding.effect == Effect::ReadError) {
        ("caution", "fails")
    } else if matches!(report.status, Status::Refused | Status::Failed) {
        ("bad", if report.position.is_some() { "stale" } else { "no mirror" })
    } else if about_reader().any(|finding| is_wrong(&finding)) {
        ("caution", "needs UTC")
    } else {
        ("good", "no finding")
    }
}
