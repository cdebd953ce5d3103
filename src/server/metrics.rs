//! `GET /metrics`, for Prometheus.
//!
//! The format is Prometheus' text format 0.0.4. OpenMetrics would change what scrapers get: it has
//! another content type, ends with `# EOF`, and drops `_total` from a counter's `# TYPE` line.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::Registry;

use crate::clock::now_ms;
use crate::model::Effect;
use crate::report::Status;
use crate::watch::{Scheduler, SyncHistory};

pub async fn scrape(
    State(scheduler): State<Arc<Scheduler>>,
) -> Result<impl IntoResponse, StatusCode> {
    let mut tables = BTreeMap::new();
    for failed in scheduler.search_failures() {
        let source = failed.report.source.clone();
        let (last_report, behind_since_ms) = (Some(failed.report), Some(failed.since_ms));
        tables.insert(source, SyncHistory { last_report, behind_since_ms, ..Default::default() });
    }
    let watched_tables = scheduler.tables();
    for watched in &watched_tables {
        tables.insert(watched.table.source.to_string(), watched.history());
    }
    let metrics = Metrics { tables, watched: watched_tables.len(), now_ms: now_ms() };
    let text = metrics.into_text().map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}

/// What one scrape sees. Nothing is kept between scrapes, so a dropped table leaves no samples.
struct Metrics {
    /// By source, which is the value of the label `table`. A source that cannot be searched, or
    /// whose name is taken, is among them as a failed table.
    tables: BTreeMap<String, SyncHistory>,
    watched: usize,
    now_ms: i64,
}

impl Collector for Metrics {
    /// The encoder escapes label values, and adds `_total` to the names of counters.
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let out = &mut encoder;
        out.encode_descriptor("tables", "Tables that are watched.", None, MetricType::Gauge)?
            .encode_gauge(&self.watched)?;
        self.encode_syncs(out)?;
        self.per_table(out, "sync_seconds", "Time spent in syncs.", |history| {
            Some(ConstCounter::new(history.time_syncing.as_secs_f64()))
        })?;
        self.per_table(out, "commits", "Versions of the source that were mirrored.", |history| {
            Some(ConstCounter::new(history.commits))
        })?;
        self.per_table(out, "gaps", "How often versions of the source were skipped.", |history| {
            Some(ConstCounter::new(history.gaps))
        })?;
        self.per_table(out, "table_up", "Whether the last sync succeeded.", |history| {
            Some(ConstGauge::new(u64::from(history.last_report.as_ref()?.is_success())))
        })?;
        self.per_table(out, "table_refused", "Whether the last sync was refused.", |history| {
            let is_refused = history.last_report.as_ref()?.status == Status::Refused;
            Some(ConstGauge::new(u64::from(is_refused)))
        })?;
        self.per_table(out, "lag_seconds", "How long the mirror has been behind.", |history| {
            let since_ms = history.lagging_since_ms(self.now_ms).unwrap_or(self.now_ms);
            Some(seconds((self.now_ms - since_ms).max(0)))
        })?;
        self.per_table(
            out,
            "last_success_timestamp_seconds",
            "When the mirror was last known to be up to date.",
            |history| history.up_to_date_ms.map(seconds),
        )?;
        self.per_table(out, "files", "Live data files in the mirror.", |history| {
            Some(ConstGauge::new(history.last_report.as_ref()?.files))
        })?;
        self.per_table(
            out,
            "copies",
            "Live data files that are the mirror's own copies.",
            |history| Some(ConstGauge::new(history.last_report.as_ref()?.copies.as_ref()?.files)),
        )?;
        self.per_table(out, "copy_bytes", "The size of those copies.", |history| {
            Some(ConstGauge::new(history.last_report.as_ref()?.copies.as_ref()?.bytes))
        })?;
        self.encode_findings(out)
    }
}

impl Metrics {
    fn into_text(self) -> Result<String, fmt::Error> {
        let mut registry = Registry::with_prefix("lakemirror");
        registry.register_collector(Box::new(self));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry)?;
        Ok(text)
    }

    /// Encodes a metric whose only label is `table`. A table may have no sample yet.
    fn per_table<M: EncodeMetric + TypedMetric>(
        &self,
        out: &mut DescriptorEncoder,
        name: &str,
        help: &str,
        sample: impl Fn(&SyncHistory) -> Option<M>,
    ) -> fmt::Result {
        let mut family = out.encode_descriptor(name, help, None, M::TYPE)?;
        for (table, history) in &self.tables {
            if let Some(sample) = sample(history) {
                sample.encode(family.encode_family(&[("table", table)])?)?;
            }
        }
        Ok(())
    }

    fn encode_syncs(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let help = "Syncs, by how they ended.";
        let mut family = out.encode_descriptor("syncs", help, None, MetricType::Counter)?;
        for (table, history) in &self.tables {
            for (status, count) in &history.syncs {
                let labels = [("table", table), ("status", &status.to_string())];
                ConstCounter::new(*count).encode(family.encode_family(&labels)?)?;
            }
        }
        Ok(())
    }

    fn encode_findings(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let help = "Findings of the last sync, by effect.";
        let mut family = out.encode_descriptor("findings", help, None, MetricType::Gauge)?;
        for (table, history) in &self.tables {
            for effect in [Effect::Untranslatable, Effect::WrongRows, Effect::ReadError] {
                let findings = history.last_report.iter().flat_map(|report| &report.findings);
                let count = findings.filter(|finding| finding.effect == effect).count();
                let labels = [("table", table), ("effect", &effect.to_string())];
                family.encode_family(&labels)?.encode_gauge(&count)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.tables.keys()).finish()
    }
}

fn seconds(milliseconds: i64) -> ConstGauge<f64> {
    ConstGauge::new(milliseconds as f64 / 1000.0)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::check::rules;
    use crate::report::Report;

    fn text(table: &str, history: SyncHistory) -> String {
        let tables = BTreeMap::from([(table.to_owned(), history)]);
        Metrics { tables, watched: 1, now_ms: 1_700_000_003_000 }.into_text().unwrap()
    }

    #[test]
    fn names_types_labels_and_values_are_as_released() {
        let mut report = Report { files: 7, ..Report::new("t".into()) };
        report.record_error(rules::DUPLICATE_FILE.finding("twice".to_owned()).into());
        let history = SyncHistory {
            last_report: Some(report),
            syncs: BTreeMap::from([(Status::UpToDate, 2), (Status::Refused, 1)]),
            commits: 5,
            time_syncing: Duration::from_millis(1500),
            up_to_date_ms: Some(1_700_000_000_250),
            behind_since_ms: Some(1_700_000_000_500),
            ..SyncHistory::default()
        };
        let expected = r#"# TYPE lakemirror_tables gauge
lakemirror_tables 1
# TYPE lakemirror_syncs_total counter
lakemirror_syncs_total{table="t",status="up-to-date"} 2
lakemirror_syncs_total{table="t",status="refused"} 1
# TYPE lakemirror_sync_seconds_total counter
lakemirror_sync_seconds_total{table="t"} 1.5
# TYPE lakemirror_commits_total counter
lakemirror_commits_total{table="t"} 5
# TYPE lakemirror_gaps_total counter
lakemirror_gaps_total{table="t"} 0
# TYPE lakemirror_table_up gauge
lakemirror_table_up{table="t"} 0
# TYPE lakemirror_table_refused gauge
lakemirror_table_refused{table="t"} 1
# TYPE lakemirror_lag_seconds gauge
lakemirror_lag_seconds{table="t"} 2.5
# TYPE lakemirror_last_success_timestamp_seconds gauge
lakemirror_last_success_timestamp_seconds{table="t"} 1700000000.25
# TYPE lakemirror_files gauge
lakemirror_files{table="t"} 7
# TYPE lakemirror_copies gauge
# TYPE lakemirror_copy_bytes gauge
# TYPE lakemirror_findings gauge
lakemirror_findings{table="t",effect="untranslatable"} 1
lakemirror_findings{table="t",effect="wrong-rows"} 0
lakemirror_findings{table="t",effect="read-error"} 0
"#;
        let text = text("t", history);
        let without_help: String =
            text.split_inclusive('\n').filter(|line| !line.starts_with("# HELP ")).collect();
        assert_eq!(without_help, expected);
    }

    #[test]
    fn a_label_value_is_escaped_exactly_once() {
        let text = text("file:///a\"b\\c\nd é", SyncHistory::default());
        let expected = r#"lakemirror_commits_total{table="file:///a\"b\\c\nd é"} 0"#;
        assert!(text.lines().any(|line| line == expected), "{text}");
        assert!(text.lines().all(|line| line.starts_with("# ") || line.starts_with("lakemirror_")));
    }

    #[test]
    fn a_table_is_neither_up_nor_down_before_its_first_sync() {
        let text = text("t", SyncHistory::default());
        assert!(text.contains("# TYPE lakemirror_table_up gauge\n"));
        assert!(!text.contains("lakemirror_table_up{"));
    }
}
