//! Results, on stdout.

use std::io::Write;

use lakemirror::{Format, Report, Status};

/// A reader that has gone away, as in `| head`, must not stop a sync.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn report(report: &Report, as_json: bool) {
    let Report { source, commits, files, findings, .. } = report;
    if let Some(error) = &report.error {
        tracing::error!(table = source, "{error}");
    }
    if as_json {
        return print(&serde_json::json!(report).to_string());
    }
    let (mirror, files) = (report.mirror.as_deref().unwrap_or_default(), count(*files, "file"));
    let (commits, version) =
        (count(*commits, "commit"), report.position.as_deref().unwrap_or_default());
    let stays =
        report.position.as_ref().map(|version| format!("; the mirror is at version {version}"));
    let mut text = match report.status {
        Status::Synced => {
            format!("{source}: synced {commits} to {mirror} (version {version}, {files})")
        }
        Status::Planned => {
            format!("{source}: would sync {commits} to {mirror} (version {version}, {files})")
        }
        Status::UpToDate => format!("{source}: up to date (version {version}, {files})"),
        Status::Refused => format!("{source}: refused{}", stays.unwrap_or_default()),
        _ => format!("{source}: failed{}", stays.unwrap_or_default()),
    };
    text.extend(report.published.iter().map(|name| format!("\n  in the catalog as {name}")));
    text.extend(findings.iter().map(|finding| format!("\n  {finding}")));
    print(&text);
}

pub fn how_to_query(report: &Report) {
    let is_readable = matches!(report.status, Status::Synced | Status::UpToDate);
    if let Some(mirror) = report.mirror.as_ref().filter(|_| is_readable) {
        let scan = if report.format == Some(Format::Delta) { "delta_scan" } else { "iceberg_scan" };
        let path = mirror.strip_prefix("file://").unwrap_or(mirror).replace('\'', "''");
        print(&format!("\nTo query it in DuckDB:\n  SELECT * FROM {scan}('{path}');"));
    }
}

/// One line for each table, in columns.
pub fn table(reports: &[Report]) {
    let row = |report: &Report| {
        let Report { commits, files, findings, source, .. } = report;
        let (version, counts) = (
            report.position.clone().unwrap_or_default(),
            [*commits, *files, findings.len() as u64],
        );
        let [commits, files, findings] = counts.map(|count| count.to_string());
        [report.status.to_string(), version, commits, files, findings, source.clone()]
    };
    let header = ["STATUS", "VERSION", "COMMITS", "FILES", "FINDINGS", "SOURCE"].map(str::to_owned);
    let rows: Vec<_> = [header].into_iter().chain(reports.iter().map(row)).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    for row in &rows {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        print(cells.join("  ").trim_end());
    }
}

pub fn exit_status(reports: &[Report]) -> std::process::ExitCode {
    let any = |status| reports.iter().any(|report| report.status == status);
    let codes = [(Status::Failed, 1), (Status::Differs, 4), (Status::Refused, 3)];
    codes.into_iter().find(|(status, _)| any(*status)).map_or(0, |(_, code)| code).into()
}
