//! `--config FILE`. Its keys are the flags' names, so it is turned into flags and parsed as they are.
//!
//! The command line outranks a table's entry, which outranks the file's defaults.

mod xtable;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches};
use lakemirror::{Error, Options, ServerOptions};

use super::{Output, verify};
use yaml::{Data, Fault, Node};

/// The values of some flags, by their long names. A switch has `true` or `false`.
type Flags = BTreeMap<String, Vec<String>>;

#[derive(Default)]
struct File {
    defaults: Flags,
    tables: Vec<(String, Flags)>,
}

/// Everything that a verb has been told.
pub struct Settings {
    /// Sources, with the options that they share.
    pub tables: Vec<(Vec<String>, Options)>,
    pub server: ServerOptions,
    pub verify: verify::Flags,
    pub output: Output,
}

/// These concern the whole process, and so no single table.
const PROCESS_WIDE: [&str; 2] = ["jobs", "shard"];

fn command<A: Args>() -> Command {
    A::augment_args(Command::new("config").no_binary_name(true).disable_help_flag(true))
}

fn parse<A: Args + FromArgMatches>(flags: &Flags) -> Result<A, clap::Error> {
    let (command, mut words) = (command::<A>(), Vec::new());
    for argument in command.get_arguments() {
        let name = argument.get_long().unwrap_or_default();
        for value in flags.get(name).into_iter().flatten() {
            match (argument.get_action(), value.as_str()) {
                (ArgAction::SetTrue, "true") => words.push(format!("--{name}")),
                (ArgAction::SetTrue, "false") => {}
                _ => words.push(format!("--{name}={value}")),
            }
        }
    }
    A::from_arg_matches(&command.try_get_matches_from(words)?)
}

/// What clap says is wrong, without its advice on usage.
fn complaint(error: &clap::Error) -> String {
    let text = error.to_string();
    let words = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ")
        .split_whitespace();
    Vec::from_iter(words).join(" ")
}

/// `under` with `over` on top. Pairs add up, so that a table can set one storage option of many.
fn layered(under: &Flags, over: &Flags) -> Flags {
    let mut flags = under.clone();
    for (name, values) in over {
        let known = flags.entry(name.clone()).or_default();
        known.truncate(if name.ends_with("-option") { usize::MAX } else { 0 });
        known.extend(values.iter().cloned());
    }
    flags
}

/// `given` is what the command line has for `verb`.
pub fn settings(
    verb: &Command,
    given: &ArgMatches,
    sources: &[String],
    config: Option<&Path>,
) -> Result<Settings, Error> {
    let typed = verb.get_arguments().filter_map(|argument| {
        let id = argument.get_id().as_str();
        let values = given
            .get_raw(id)
            .filter(|_| given.value_source(id) == Some(ValueSource::CommandLine))?;
        Some((
            argument.get_long()?.to_owned(),
            values.map(|value| value.to_string_lossy().into_owned()).collect(),
        ))
    });
    let typed: Flags = typed.collect();
    let file = config.map(read).transpose()?.unwrap_or_default();
    let usage = |error| Error::Usage(complaint(&error));

    // Sources on the command line choose among the file's tables, or stand in for them.
    let own = |source: &String| {
        let is_it = |(known, _): &&(String, Flags)| spelled_out(known) == spelled_out(source);
        (
            source.clone(),
            file.tables.iter().find(is_it).map(|(_, flags)| flags.clone()).unwrap_or_default(),
        )
    };
    let tables =
        if sources.is_empty() { file.tables.clone() } else { sources.iter().map(own).collect() };
    if tables.is_empty() {
        return Err(Error::Usage(
            "no source is given. Name one, or list tables in a --config file".into(),
        ));
    }
    let shared = layered(&file.defaults, &typed);
    let mut groups: Vec<(Vec<String>, Flags)> = Vec::new();
    for (source, flags) in &tables {
        let mut flags = layered(&layered(&file.defaults, flags), &typed);
        // A target that several tables inherit is their parent, even for one in a group of its own.
        if tables.len().max(file.tables.len()) > 1 && flags.get("target") == shared.get("target") {
            flags.insert("target-is-parent".into(), vec!["true".into()]);
        }
        match groups.last_mut().filter(|(_, known)| *known == flags) {
            Some((sources, _)) => sources.push(source.clone()),
            None => groups.push((vec![source.clone()], flags)),
        }
    }
    let tables =
        groups.into_iter().map(|(sources, flags)| Ok((sources, parse(&flags).map_err(usage)?)));
    Ok(Settings {
        tables: tables.collect::<Result<_, Error>>()?,
        server: parse(&shared).map_err(usage)?,
        verify: parse(&shared).map_err(usage)?,
        output: parse(&shared).map_err(usage)?,
    })
}

/// A source in a form that is the same however a local path was typed.
fn spelled_out(source: &str) -> PathBuf {
    let path = source.strip_prefix("file:").unwrap_or(source);
    Path::new(path).canonicalize().unwrap_or_else(|_| path.into())
}

fn read(path: &Path) -> Result<File, Error> {
    let name = path.display();
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::Usage(format!("cannot read {name} as UTF-8 text: {cause}")))?;
    let file = yaml::parse(&text).and_then(|root| {
        if xtable::is_dataset_file(&root) { xtable::read(&root) } else { own_file(&root) }
    });
    file.map_err(|(line, cause)| Error::Usage(format!("{name}, line {line}: {cause}")))
}

fn own_file(root: &Node) -> Result<File, Fault> {
    let commands = [
        command::<Options>(),
        command::<ServerOptions>(),
        command::<verify::Flags>(),
        command::<Output>(),
    ];
    fn names(command: &Command) -> impl Iterator<Item = &str> {
        command
            .get_arguments()
            .filter(|argument| !argument.is_hide_set())
            .filter_map(clap::Arg::get_long)
    }
    let top: Vec<_> = commands.iter().flat_map(names).chain(["tables"]).collect();
    let of_table: Vec<_> =
        names(&commands[0]).filter(|name| !PROCESS_WIDE.contains(name)).chain(["source"]).collect();
    let mut file = File::default();
    for (key, node) in root.members("the config", &top)? {
        if key != "tables" {
            file.defaults.extend(flag(key, node)?);
            continue;
        }
        for table in node.items() {
            if let Data::Text(source) = &table.data {
                file.tables.push((source.clone(), Flags::new()));
                continue;
            }
            let (mut source, mut flags) = (None, Flags::new());
            for (key, node) in table.members("a table", &of_table)? {
                match key {
                    "source" => source = Some(node.text(key)?.to_owned()),
                    _ => flags.extend(flag(key, node)?),
                }
            }
            file.tables
                .push((source.ok_or((table.line, "a table needs a source".to_owned()))?, flags));
        }
    }
    Ok(file)
}

/// One key as a flag, whose values are checked here, where their line is known.
fn flag(key: &str, node: &Node) -> Result<Flags, Fault> {
    let mut values = match &node.data {
        Data::Map(pairs) => pairs
            .iter()
            .map(|((_, name), value)| {
                Ok(format!("{name}={}", value.text(&format!("each entry of {key}"))?))
            })
            .collect(),
        _ => node
            .items()
            .iter()
            .map(|item| item.text(key).map(str::to_owned))
            .collect::<Result<Vec<_>, Fault>>(),
    }?;
    if key == "readers" && values.len() > 1 {
        values = vec![values.join(",")];
    }
    if let [only] = &mut values[..]
        && ["True", "TRUE", "False", "FALSE"].contains(&only.as_str())
        && !["name", "target", "exclude-column"].contains(&key)
    {
        only.make_ascii_lowercase();
    }
    let flags = Flags::from([(key.to_owned(), values)]);
    let faults = [
        parse::<Options>(&flags).err(),
        parse::<ServerOptions>(&flags).err(),
        parse::<verify::Flags>(&flags).err(),
        parse::<Output>(&flags).err(),
    ];
    match faults.into_iter().flatten().next() {
        Some(error) => Err((node.line, complaint(&error))),
        None => Ok(flags),
    }
}
