//! Reading files into a keyspace of their own, while clients are told to wait.
//!
//! The live data is replaced only by a dataset that has been read whole.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Outcome;
use crate::base::words::quote;
use crate::commands::Flags;
use crate::engine::registry::Row;
use crate::engine::{Caller, ClientId, Engine};
use crate::keyspace::{Clue, Keyspace};
use crate::persistence::load::{self, Extras};
use crate::persistence::log::{self, Commands, Damage, Found};

const READ_BYTES: usize = 256 << 10;
const TURN: Duration = Duration::from_millis(2);
const SHORT_LOAD: Duration = Duration::from_secs(5);
const REPORT_PERIOD: Duration = Duration::from_secs(2);

pub struct Progress {
    pub started: Instant,
    pub total_bytes: u64,
    pub loaded_bytes: u64,
    /// The size of the files before the one being read.
    earlier_bytes: u64,
    served: Instant,
    reported: Instant,
}

impl Progress {
    pub fn percent(&self) -> f64 {
        100.0 * self.loaded_bytes as f64 / self.total_bytes.max(1) as f64
    }
}

pub struct Dataset {
    pub keyspace: Keyspace,
    pub extras: Extras,
    /// How many commands were replayed.
    pub commands: u64,
    /// A file whose end holds no whole command, and where that end starts.
    pub torn: Option<(PathBuf, u64)>,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// An RDB file. Keys that have expired may be left out only if nobody must hear of that.
    Dump {
        path: &'a Path,
        drops_expired: bool,
    },
    Log(&'a Found),
}

impl Engine {
    /// Runs `work`, during which [`Engine::breathe`] answers clients with LOADING.
    pub(super) fn while_loading<T>(&mut self, work: impl FnOnce(&mut Engine) -> T) -> T {
        let now = Instant::now();
        let progress = Progress {
            started: now,
            total_bytes: 0,
            loaded_bytes: 0,
            earlier_bytes: 0,
            served: now,
            reported: now,
        };
        let outer = self.durability.loading.replace(progress);
        self.review_storage();
        let result = work(self);
        self.durability.loading = outer;
        self.review_storage();
        result
    }

    /// Gives clients a turn if one is due, and says whether the load should go on.
    pub(super) fn breathe(&mut self, offset: u64) -> bool {
        let progress = self.durability.loading.as_mut().expect("a load is in progress");
        progress.loaded_bytes = progress.earlier_bytes + offset;
        let now = Instant::now();
        if now - progress.reported >= REPORT_PERIOD && progress.total_bytes > 0 {
            progress.reported = now;
            tracing::info!("loaded {:.0}% of {} bytes", progress.percent(), progress.total_bytes);
        }
        // Scripts take an open port to mean ready, so with little to load, clients just wait.
        let is_long =
            progress.total_bytes > READ_BYTES as u64 || now - progress.started > SHORT_LOAD;
        if is_long && now - progress.served >= TURN {
            progress.served = now;
            self.serve_meanwhile();
        }
        self.durability.stop_wanted.is_none()
    }

    /// Reads a dataset, and leaves the server's own as it is.
    pub(super) fn read_dataset(&mut self, source: Source) -> Outcome<Dataset> {
        let keyspace = load::blank_keyspace(&self.config, self.clock.now_ms());
        let mut dataset = Dataset { keyspace, extras: Extras::default(), commands: 0, torn: None };
        // Commands in a log change the engine's libraries, so those stand in for the dataset's.
        let own_functions = self.function_libraries();
        self.load_function_libraries(&[])?;
        let outcome = self.while_loading(|engine| engine.read_files(source, &mut dataset));
        dataset.extras.functions = self.function_libraries();
        self.load_function_libraries(&own_functions)?;
        outcome.map(|()| dataset)
    }

    fn read_files(&mut self, source: Source, dataset: &mut Dataset) -> Outcome {
        let files = match source {
            Source::Log(found) => found.files.clone(),
            Source::Dump { path, .. } => {
                vec![(path.into(), path.metadata().map_or(0, |file| file.len()))]
            }
        };
        let total_bytes = files.iter().map(|file| file.1).sum();
        let mut earlier_bytes = 0;
        for (index, (path, len)) in files.into_iter().enumerate() {
            if let Some(progress) = &mut self.durability.loading {
                (progress.total_bytes, progress.earlier_bytes) = (total_bytes, earlier_bytes);
            }
            earlier_bytes += len;
            let failed = |why| format!("cannot load {}: {why}", path.display());
            match (self.read_file(&path, source, dataset).map_err(failed)?, source) {
                (None, _) => {}
                (Some(end), Source::Log(found)) if found.may_be_torn(index) => {
                    dataset.torn = Some((path, end));
                }
                (Some(end), _) => return Err(failed(format!("at offset {end}: it ends too soon"))),
            }
        }
        Ok(())
    }

    /// Returns the offset of what is left over at the end, if anything is.
    fn read_file(
        &mut self,
        path: &Path,
        source: Source,
        dataset: &mut Dataset,
    ) -> Outcome<Option<u64>> {
        let text = |error: std::io::Error| error.to_string();
        let file = File::open(path).map_err(text)?;
        let (mut input, mut offset) = (BufReader::with_capacity(READ_BYTES, &file), 0);
        let starts_as_rdb = matches!(input.fill_buf().map_err(text)?, [b'R' | b'V', ..]);
        if starts_as_rdb || !matches!(source, Source::Log(_)) {
            let drops_expired = matches!(source, Source::Dump { drops_expired: true, .. });
            let (config, now_ms) =
                (self.config.clone(), drops_expired.then(|| self.clock.now_ms()));
            let go_on = &mut |offset| self.breathe(offset);
            dataset.extras =
                load::read_rdb(&mut input, &mut dataset.keyspace, &config, now_ms, go_on)?;
            self.load_function_libraries(&dataset.extras.functions)?;
            offset = dataset.extras.bytes;
        }
        if matches!(source, Source::Dump { .. }) {
            return Ok(None);
        }
        let input = input.take(log::written_len(&file).map_err(text)?.saturating_sub(offset));
        let id = self.add_internal_client();
        let end = log::read_commands(input, offset, |commands| self.replay(id, commands, dataset));
        self.clients.remove(id);
        let end =
            end.map_err(|Damage { offset, reason }| format!("at offset {offset}: {reason}"))?;
        Ok((end < file.metadata().map_err(text)?.len()).then_some(end))
    }

    fn replay(
        &mut self,
        id: ClientId,
        commands: &Commands,
        dataset: &mut Dataset,
    ) -> Result<(), Damage> {
        let table = &dataset.keyspace.dbs()[self.clients[id].db].table;
        let clues = || commands.iter().filter_map(|(_, words)| Some(Clue::of(words.get(1)?)));
        clues().for_each(|clue| table.prefetch_bucket(clue.hash));
        clues().for_each(|mut clue| _ = table.prefetch_entry(&mut clue));

        // For the batch the engine works on the dataset, as a server that keeps no log.
        std::mem::swap(&mut self.keyspace, &mut dataset.keyspace);
        let current = self.current.replace(id);
        let wanted = std::mem::take(&mut self.effects.wanted);
        self.durability.is_troubled = false;
        self.read_clock();
        let mut reached = None;
        let outcome = commands.iter().try_for_each(|(offset, words)| {
            dataset.commands += 1;
            reached = Some(offset);
            self.replay_command(id, words).map_err(|reason| Damage { offset, reason })
        });
        (self.current, self.effects.wanted, self.durability.is_troubled) = (current, wanted, true);
        std::mem::swap(&mut self.keyspace, &mut dataset.keyspace);

        match reached {
            Some(offset) if outcome.is_ok() && !self.breathe(offset) => {
                Err(Damage { offset, reason: "the load was stopped".into() })
            }
            _ => outcome,
        }
    }

    /// Only what had an effect is ever logged, so an error means that the data has diverged.
    fn replay_command(&mut self, id: ClientId, words: &[&[u8]]) -> Outcome {
        let failed = |error: &[u8]| {
            let name = &words[0][..words[0].len().min(64)];
            let error = String::from_utf8_lossy(error.trim_ascii()).replace(char::is_control, " ");
            format!("the command {} failed ({error})", quote(name))
        };
        let row = self.registry.find_recorded(words).ok_or_else(|| failed(b"it is unknown"))?;
        if !row.takes(words.len()) || !belongs_in_log(row) {
            return Err(failed(b"it has no place in a log"));
        }
        self.reply(id).truncate(0);
        self.call(id, row, words, Caller::Replay);
        self.reply(id).as_bytes().strip_prefix(b"-").map_or(Ok(()), |error| Err(failed(error)))
    }

    /// Replaces all data with what the log already holds, or is about to.
    pub(super) fn install(&mut self, keyspace: Keyspace, extras: &Extras) -> Outcome {
        self.load_function_libraries(&extras.functions)?;
        self.keyspace.adopt(keyspace);
        self.durability.last_load = (extras.keys_loaded, extras.keys_expired);
        self.spread_changes();
        Ok(())
    }

    /// Replaces all data with data from elsewhere. Until the log has its new base, a restart
    /// finds the old data, and none of the writes that follow.
    pub fn replace_data(&mut self, keyspace: Keyspace, extras: Extras) -> Outcome {
        self.commit();
        self.install(keyspace, &extras)?;
        self.keyspace.count_write();
        self.close_log();
        self.leave_history();
        Ok(())
    }
}

/// Redis before version 5 logged scripts themselves.
pub fn belongs_in_log(row: &Row) -> bool {
    row.is(Flags::WRITE | Flags::MAY_REPLICATE)
        || matches!(row.spec.name, "select" | "ping" | "eval" | "evalsha" | "script|load")
}
