//! Runs SQL in the user's `duckdb` program.

use crate::model::Location;
use std::io::Write;
use std::process::{Command, Stdio};

use object_store::aws::AmazonS3ConfigKey as Key;

use crate::error::{Error, Result};
use crate::options::Setting;
use crate::sql::duckdb::{identifier, string};
use crate::storage::Storage;

/// Begins each line of results, since the user's `.duckdbrc` may print anything.
const MARK: &str = "lakemirror=";

pub struct Program {
    path: String,
    /// What every run begins with.
    prelude: String,
    secrets: Vec<String>,
}

/// One row of results, as text, and the data files that were read by plans explained after it.
pub struct Row {
    pub cells: Vec<Option<String>>,
    pub files_read: u64,
}

/// The rows, or what DuckDB said instead.
pub type Answer = Result<Vec<Row>, String>;

/// A query whose rows [`Program::run`] returns. `rest` is its clauses from FROM on.
pub fn select(cells: &[String], rest: &str) -> String {
    let cells: Vec<_> = cells.iter().map(|cell| format!("CAST({cell} AS VARCHAR)")).collect();
    format!("SELECT '{MARK}' || to_json([{}]) {rest};\n", cells.join(", "))
}

impl Row {
    pub fn count(&self, at: usize) -> u64 {
        self.cells.get(at).and_then(|cell| cell.as_ref()?.parse().ok()).unwrap_or(0)
    }
}

impl Program {
    pub fn new(settings: &[Setting]) -> Result<Self> {
        let prelude = ".bail on\n.echo off\n.timer off\n.headers off\n.mode list\n".to_owned();
        let mut program = Self { path: "duckdb".into(), prelude, secrets: Vec::new() };
        for (key, value) in Setting::resolve(settings)? {
            match key.as_str() {
                "program" => program.path = value,
                "init" => {
                    program.prelude += &format!("{value}\n;\n");
                    // Any part between quotes may be a secret, and DuckDB quotes a statement that it rejects.
                    program.secrets.extend(value.split('\'').map(str::to_owned));
                }
                _ => {
                    return Err(Error::Usage(format!(
                        "{key} is not an option of --reader duckdb. Its options are program and init"
                    )));
                }
            }
        }
        Ok(program)
    }

    /// Gives DuckDB our way into the S3 bucket that holds `place`, if it is in one.
    pub fn admit(&mut self, place: &Location, storage: &Storage) {
        let (scheme, bucket, _) = place.parts();
        let setting = |key| storage.s3_setting(key).filter(|_| place.store_kind() == "s3");
        let endpoint = setting(Key::S3Endpoint).or(setting(Key::Endpoint));
        let endpoint =
            endpoint.as_ref().and_then(|url| url.trim_end_matches('/').split_once("://"));
        let is_virtual = setting(Key::VirtualHostedStyleRequest).is_some_and(|on| on == "true");
        let [secret, token] = [Key::SecretAccessKey, Key::Token].map(setting);
        // Without a key of ours, a secret of ours would only hide the user's own.
        if secret.is_none() {
            return;
        }
        let parameters = [
            ("KEY_ID", setting(Key::AccessKeyId)),
            ("SECRET", secret.clone()),
            ("SESSION_TOKEN", token.clone()),
            ("REGION", setting(Key::Region).or(setting(Key::DefaultRegion))),
            ("ENDPOINT", endpoint.map(|(_, host)| host.to_owned())),
            ("USE_SSL", endpoint.map(|(scheme, _)| (scheme == "https").to_string())),
            ("URL_STYLE", endpoint.filter(|_| !is_virtual).map(|_| "path".to_owned())),
            ("SCOPE", Some(format!("{scheme}://{bucket}"))),
        ];
        let given = parameters
            .iter()
            .filter_map(|(name, value)| Some(format!(", {name} {}", string(value.as_ref()?))));
        let name = identifier(&format!("lakemirror {bucket}"));
        self.prelude +=
            &format!("CREATE SECRET IF NOT EXISTS {name} (TYPE s3{});\n", String::from_iter(given));
        self.secrets.extend(secret.into_iter().chain(token));
    }

    /// The script goes in by a pipe, because any user may see a process's arguments.
    pub fn run(&self, sql: &str) -> Result<Answer> {
        let failed = |cause| {
            Error::service(format!(
                "cannot run {}: {cause}. Install DuckDB (pip install duckdb-cli), or pass --reader-option program=PATH",
                self.path
            ))
        };
        // The program would cut the line there, and take the rest of a name for SQL.
        if sql.contains('\0') {
            let remedy = "Rename it, or leave it out with --exclude-column";
            return Err(Error::service(format!(
                "DuckDB cannot be given a name that holds NUL. {remedy}"
            )));
        }
        let mut command = Command::new(&self.path);
        command.arg("-batch").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(failed)?;
        let (input, script) =
            (child.stdin.take(), format!("{}SET TimeZone = 'UTC';\n{sql}", self.prelude));
        let output = std::thread::scope(|scope| {
            // A program that stops reading says why in its own output.
            scope.spawn(|| input.map(|mut input| input.write_all(script.as_bytes())));
            child.wait_with_output().map_err(failed)
        })?;
        if !output.status.success() {
            return Ok(
                Err(self.complaint(&String::from_utf8_lossy(&output.stderr), output.status)),
            );
        }
        let mut rows: Vec<Row> = Vec::new();
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            // An explained plan ends without a line break.
            if let Some(json) = line.trim_start_matches('}').strip_prefix(MARK) {
                rows.extend(serde_json::from_str(json).map(|cells| Row { cells, files_read: 0 }));
            } else if let Some(count) = line.trim_start().strip_prefix("\"Total Files Read\":")
                && let Some(row) = rows.last_mut()
            {
                row.files_read += count.trim_matches([' ', '"', ',']).parse().unwrap_or(0);
            }
        }
        Ok(Ok(rows))
    }

    /// The same, where DuckDB has no excuse to fail, and must give `count` rows.
    pub fn rows(&self, sql: &str, count: usize) -> Result<Vec<Row>> {
        match self.run(sql)? {
            Ok(rows) if rows.len() == count => Ok(rows),
            Ok(_) => Err(Error::service(format!(
                "{} does not answer as DuckDB does. Check the program",
                self.path
            ))),
            Err(complaint) => Err(Error::service(format!("DuckDB failed: {complaint}"))),
        }
    }

    fn complaint(&self, stderr: &str, status: std::process::ExitStatus) -> String {
        let secrets = self.secrets.iter().filter(|secret| secret.len() > 3);
        let text = secrets.fold(stderr.to_owned(), |text, secret| text.replace(secret, "***"));
        let lines = text.lines().filter(|line| !line.starts_with("-- Loading resources"));
        let words =
            lines.take_while(|line| !line.starts_with("LINE ")).flat_map(str::split_whitespace);
        let text: String = Vec::from_iter(words).join(" ").chars().take(400).collect();
        if text.is_empty() { status.to_string() } else { text }
    }
}
