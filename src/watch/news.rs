//! Decides which of a watcher's reports are news, and logs each change of a table's state once.

use crate::report::{Report, Status};

/// What is wrong with a table, in a form that is the same for as long as the trouble is. Messages
/// hold times, counts and request ids, so their words with digits are left out.
fn trouble(report: &Report) -> Option<String> {
    match report.status {
        Status::Refused => {
            let finding = report.findings.first()?;
            Some(format!("{} {:?}", finding.code, finding.column))
        }
        Status::Failed => {
            let words = report.error.as_deref().unwrap_or_default().split_whitespace();
            Some(words.filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect())
        }
        _ => None,
    }
}

/// Whether a report tells something that the table's previous one did not.
pub fn is_news(previous: Option<&Report>, report: &Report) -> bool {
    let Some(previous) = previous else { return true };
    if report.commits > 0 && report.status != Status::Planned {
        return true;
    }
    let has_only_caught_up = previous.status == Status::Synced && report.status == Status::UpToDate;
    !has_only_caught_up
        && (previous.status != report.status || trouble(previous) != trouble(report))
}

pub fn log_change(previous: Option<&Report>, report: &Report) {
    if previous.and_then(trouble) == trouble(report) {
        return;
    }
    if report.is_success() {
        tracing::info!(table = report.source, "the mirror follows its source again");
    } else {
        report.log_trouble();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn the_same_failure_with_other_numbers_is_no_news() {
        let failed = |text: &str| Report::of_error("t".into(), Error::service(text));
        let first = failed("GET failed after 1.2s: refused");
        assert!(!is_news(Some(&first), &failed("GET failed after 1.31s: refused")));
        assert!(is_news(Some(&first), &failed("GET failed after 1.2s: forbidden")));
        assert!(is_news(Some(&first), &Report::new("t".into())));
    }
}
