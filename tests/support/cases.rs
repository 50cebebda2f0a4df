//! Runs the files of `tests/cases`, whose README gives the format.
//!
//! Playing a case on a server gives a transcript. The recording is the transcript of Redis, so
//! checking a server is comparing two texts.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Command, LARGE_ENCODINGS, Launcher, Mark, Program, Protocol};

/// How a reply is set off from its command in a transcript.
const INDENT: &str = "\n    ";

pub struct Case {
    path: PathBuf,
    steps: Vec<Step>,
    /// Flags for every run.
    flags: String,
    /// The first is the plain run.
    variants: Vec<Variant>,
}

struct Step {
    line: String,
    command: Command,
    mark: Mark,
}

#[derive(Default)]
struct Variant {
    flags: String,
    /// Redis does not know these flags, and runs without them.
    is_ours: bool,
}

impl Case {
    /// The cases whose name contains one of the comma-separated `filters`.
    pub fn matching(filters: &str) -> Vec<Self> {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
        let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|e| e.unwrap().path()).collect();
        paths.retain(|path| {
            let name = path.file_name().unwrap().to_string_lossy();
            name.ends_with(".txt") && filters.split(',').any(|filter| name.contains(filter))
        });
        assert!(!paths.is_empty(), "no case matches {filters}");
        paths.sort();
        paths.into_iter().map(Self::load).collect()
    }

    fn load(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let variants = vec![Variant::default()];
        let mut case = Self { path, steps: Vec::new(), flags: String::new(), variants };
        for line in text.lines().map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let directive = line.strip_prefix('@').map(|s| s.split_once(' ').unwrap_or((s, "")));
            match directive {
                None => case.add_step(line, line, Mark::Exact),
                Some(("flags", flags)) => case.flags = flags.to_owned(),
                Some(("again", "large")) => case.add_variant(LARGE_ENCODINGS, false),
                Some(("again", flags)) => case.add_variant(flags, false),
                Some(("again-ours", flags)) => case.add_variant(flags, true),
                Some((name, command)) => match Mark::named(name) {
                    Some(mark) => case.add_step(line, command, mark),
                    None => panic!("{}: unknown mark @{name}", case.name()),
                },
            }
        }
        case
    }

    fn add_step(&mut self, line: &str, command: &str, mark: Mark) {
        self.steps.push(Step { line: line.to_owned(), command: command.into(), mark });
    }

    fn add_variant(&mut self, flags: &str, is_ours: bool) {
        self.variants.push(Variant { flags: flags.to_owned(), is_ours });
    }

    fn name(&self) -> String {
        self.path.file_stem().unwrap().to_string_lossy().into_owned()
    }

    fn recording(&self) -> PathBuf {
        self.path.with_extension("replies")
    }

    pub fn record(&self) {
        fs::write(self.recording(), self.transcript(Program::Redis).join("\n") + "\n").unwrap();
    }

    /// A report for each command that `program` does not answer as recorded.
    fn differences(&self, program: Program) -> Vec<String> {
        let name = self.name();
        let recording = fs::read_to_string(self.recording()).unwrap_or_default();
        let recording = recording.replace(INDENT, "\0");
        let recorded: Vec<_> = recording.lines().map(|entry| entry.replace('\0', INDENT)).collect();
        let lines = recording.lines().map(|entry| entry.split('\0').next().unwrap());
        if !lines.eq(self.steps.iter().map(|step| &step.line)) {
            return vec![format!(
                "{name}: the recording is missing or stale; run \
                 `RECORD={name} cargo test --test peers recordings -- --ignored`"
            )];
        }
        let entries = recorded.iter().zip(self.transcript(program)).enumerate();
        entries
            .filter(|(_, (recorded, played))| *recorded != played)
            .map(|(index, (recorded, played))| {
                let replies = &played[self.steps[index].line.len()..];
                format!(
                    "{name}, command {}: {recorded}\n  but {program:?} gave{replies}",
                    index + 1
                )
            })
            .collect()
    }

    /// For each command, its line and then its replies, labelled as far as they differ.
    fn transcript(&self, program: Program) -> Vec<String> {
        let runs: Vec<_> = (self.variants.iter())
            .map(|variant| Protocol::BOTH.map(|protocol| self.play(program, variant, protocol)))
            .collect();
        let entry = |(index, step): (usize, &Step)| {
            let mut entry = step.line.clone();
            let replies = |run: usize| runs[run].each_ref().map(|replies| &replies[index]);
            for run in (0..runs.len()).filter(|&run| run == 0 || replies(run) != replies(0)) {
                let label = if run == 0 { String::new() } else { format!("again {run}: ") };
                entry += &match replies(run) {
                    [resp2, resp3] if resp2 == resp3 => format!("{INDENT}{label}{resp2}"),
                    [resp2, resp3] => {
                        format!("{INDENT}{label}resp2: {resp2}{INDENT}{label}resp3: {resp3}")
                    }
                };
            }
            entry
        };
        self.steps.iter().enumerate().map(entry).collect()
    }

    fn play(&self, program: Program, variant: &Variant, protocol: Protocol) -> Vec<String> {
        let extra =
            if variant.is_ours && program != Program::Tessera { "" } else { &variant.flags };
        let server = Launcher::new(program).flags(&format!("{} {extra}", self.flags)).start();
        let mut client = server.client_in(protocol);
        let play = |step: &Step| match client.try_run(&step.command) {
            Ok(reply) => step.mark.normalise(&step.command, reply).to_string(),
            Err(error) => panic!("{}: no reply to {}: {error}", self.name(), step.line),
        };
        self.steps.iter().map(play).collect()
    }
}

/// Asserts that `program` gives the recorded replies in every case that `CASES` selects.
pub fn check(program: Program) {
    let cases = Case::matching(&std::env::var("CASES").unwrap_or_default());
    let differences: Vec<_> = cases.iter().flat_map(|case| case.differences(program)).collect();
    assert!(
        differences.is_empty(),
        "{} differ:\n\n{}",
        differences.len(),
        differences.join("\n\n")
    );
}
