//! What to start from. No rule here discards data: where two files disagree and neither is known
//! to hold the other, the server refuses to start and says how to choose.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use super::loading::{Dataset, Source};
use super::{Outcome, logging};
use crate::engine::Engine;
use crate::keyspace::Among;
use crate::persistence::disk::{self, Draft};
use crate::persistence::dump::{self, Ledger};
use crate::persistence::load::Aux;
use crate::persistence::log::{self, Found, Layout};

/// All that a dataset holds, in little space.
#[derive(Default, PartialEq)]
struct Summary {
    digest: u128,
    functions: Vec<Vec<u8>>,
}

impl Summary {
    /// Two summaries can be compared only if they take the same keys to have expired.
    fn of(dataset: &mut Dataset, now_ms: i64) -> Summary {
        dataset.keyspace.set_time(now_ms);
        let mut functions = dataset.extras.functions.clone();
        functions.sort();
        Summary { digest: dataset.keyspace.digest(), functions }
    }
}

fn failed(action: &str, path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot {action} {}: {error}", path.display())
}

impl Engine {
    /// Loads what is on disk. The listeners are open, so `serve_meanwhile` works.
    pub fn open_data(&mut self) -> Outcome {
        disk::survive_size_limit();
        self.durability.saved_ms = self.now_ms();
        let outcome = self.while_loading(Engine::open_files);
        if self.durability.stop_wanted.is_some() {
            self.cancel_task();
            self.stopping = true;
            return Ok(());
        }
        self.restore_history(&outcome?);
        self.durability.rewrites = Default::default();
        self.stats.reset();
        self.update_feed();
        Ok(())
    }

    /// Returns the notes that were written with the data as it now is.
    fn open_files(&mut self) -> Outcome<Aux> {
        let (layout, dump, started) = (Layout::new(&self.config), self.dump_path(), Instant::now());
        self.claim_files(&layout, &dump)?;
        let has_dump = dump.try_exists().map_err(failed("read", &dump))?;
        let dump = has_dump.then_some(dump.as_path());
        let aux = match layout.find()? {
            Some(found) if self.config.appendonly => self.start_from_log(&layout, found, dump)?,
            Some(found) => self.start_beside_log(&layout, found, dump)?,
            None => {
                let dataset = self.read_dump(dump)?;
                self.start_from(dataset)?
            }
        };
        let keys = self.keyspace.key_count(Among::All);
        if keys > 0 {
            tracing::info!("loaded {keys} keys in {:.3?}", started.elapsed());
        }
        if self.log_needs_base() {
            self.found_log()?;
        }
        Ok(aux)
    }

    /// A server that is not set to write any file claims none until it is asked to.
    fn claim_files(&mut self, layout: &Layout, dump: &Path) -> Outcome {
        if self.config.appendonly || layout.find()?.is_some() {
            self.durability.log = Some(logging::claim(layout.clone())?);
        }
        if self.config.appendonly || !self.config.save.is_empty() {
            match self.claim_dump() {
                Ok(()) => _ = std::fs::remove_file(disk::with_suffix(dump, Draft::SUFFIX)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return Err(failed("use", dump)(error));
                }
                Err(error) => tracing::warn!("{}", failed("lock", dump)(error)),
            }
        }
        Ok(())
    }

    fn read_dump(&mut self, path: Option<&Path>) -> Outcome<Option<Dataset>> {
        let Some(path) = path else { return Ok(None) };
        let dataset = self.read_dataset(Source::Dump { path, drops_expired: true });
        let advice =
            "The file is untouched. Restore it from a backup, or move it away to start without it";
        dataset.map(Some).map_err(|why| format!("{why}. {advice}"))
    }

    fn read_log(&mut self, found: &Found) -> Outcome<Dataset> {
        self.read_dataset(Source::Log(found)).map_err(|why| {
            format!(
                "{why}. The log is untouched. Restore it from a backup; or, in its last file of \
                 commands, give up all from that offset on with `truncate -s OFFSET FILE`; or move \
                 {} away to start without it",
                found.place().display()
            )
        })
    }

    fn start_from(&mut self, dataset: Option<Dataset>) -> Outcome<Aux> {
        let Some(Dataset { keyspace, extras, .. }) = dataset else { return Ok(Aux::new()) };
        self.install(keyspace, &extras)?;
        self.durability.saved_writes = self.keyspace.writes();
        Ok(extras.aux)
    }

    /// The log is on and wins, unless the dump is from elsewhere and holds other data.
    fn start_from_log(
        &mut self,
        layout: &Layout,
        found: Found,
        dump: Option<&Path>,
    ) -> Outcome<Aux> {
        let (mut ledger, now_ms) = (self.read_ledger(layout)?, self.clock.now_ms());
        let mut rival = None;
        if let Some(path) = dump {
            let is_outdone = match ledger.is_missing() {
                true => dump::is_outlived_by(path, &found, &self.config),
                false => ledger.knows_dump(),
            };
            if !is_outdone.map_err(failed("read", path))? {
                rival = self.summary_of_dump(path, now_ms).map(Some)?;
            }
        }
        let mut dataset = self.read_log(&found)?;
        if rival.is_some_and(|rival| rival != Summary::of(&mut dataset, now_ms)) {
            let (dump, log) = (self.dump_path(), found.place().display());
            let dump = dump.display();
            return Err(format!(
                "{dump} did not come from the log in {log}, and they hold different data. To \
                 start from the dump, move {log} away. To start from the log, move {dump} away"
            ));
        }
        let is_saved = dump.is_some() && ledger.covers(&found.position());
        let unsaved = if is_saved { 0 } else { dataset.commands.max(dataset.extras.keys_loaded) };
        let found = self.cut_torn_tail(layout, found, &dataset)?;
        self.start_from(Some(dataset))?;
        self.durability.saved_writes = self.durability.saved_writes.wrapping_sub(unsaved);
        let in_log_dir = failed("write to the log in", &layout.dir);
        if !is_saved || !ledger.knows_dump().map_err(&in_log_dir)? {
            ledger.adopt_dump().map_err(&in_log_dir)?;
        }
        let aux = log::last_note(&found).map_err(&in_log_dir)?;
        let log = self.durability.log.as_mut().expect("a log that exists is claimed");
        log.survey(&found);
        log.resume(found).map_err(&in_log_dir)?;
        Ok(aux)
    }

    /// The log is off, so the dump must hold all that the log does.
    fn start_beside_log(
        &mut self,
        layout: &Layout,
        found: Found,
        dump: Option<&Path>,
    ) -> Outcome<Aux> {
        let (ledger, now_ms) = (self.read_ledger(layout)?, self.clock.now_ms());
        let is_covered = match dump {
            Some(path) if ledger.is_missing() => {
                dump::is_later_than(path, found.modified, &self.config)
                    .map_err(failed("read", path))?
            }
            _ => dump.is_some() && ledger.covers(&found.position()),
        };
        let rival = match is_covered {
            true => None,
            false => Some(Summary::of(&mut self.read_log(&found)?, now_ms)),
        };
        let mut dataset = self.read_dump(dump)?;
        if let Some(rival) = rival
            && rival != dataset.as_mut().map(|it| Summary::of(it, now_ms)).unwrap_or_default()
        {
            let (dump, log) = (self.dump_path(), found.place().display());
            return Err(format!(
                "appendonly is no, but the log in {log} holds data that {} does not. To keep that \
                 data, start with appendonly yes, and run SAVE before you turn the log off. To \
                 start without it, move {log} away",
                dump.display()
            ));
        }
        self.durability.log.iter_mut().for_each(|log| log.survey(&found));
        self.start_from(dataset)
    }

    fn read_ledger(&self, layout: &Layout) -> Outcome<Ledger> {
        Ledger::read(layout.ledger(), self.dump_path()).map_err(failed("read", &layout.ledger()))
    }

    /// The dump is dropped before the log is read, so the two are never in memory together.
    fn summary_of_dump(&mut self, path: &Path, now_ms: i64) -> Outcome<Summary> {
        tracing::info!("comparing {path:?} with the log, which may not hold its data");
        let dataset = self.read_dump(Some(path))?;
        Ok(dataset.map(|mut dataset| Summary::of(&mut dataset, now_ms)).unwrap_or_default())
    }

    /// Returns the log as it is afterwards.
    fn cut_torn_tail(&self, layout: &Layout, found: Found, dataset: &Dataset) -> Outcome<Found> {
        let Some((path, offset)) = &dataset.torn else { return Ok(found) };
        if !self.config.aof_load_truncated {
            return Err(format!(
                "{} is torn at offset {offset}, as a crash can leave it. Set aof-load-truncated \
                 to yes to have that end moved to a side file",
                path.display()
            ));
        }
        let side = log::cut_tail(path, *offset).map_err(failed("cut the torn end of", path))?;
        tracing::warn!("{path:?} was torn at offset {offset}; its end is now in {side:?}");
        layout.find()?.ok_or_else(|| format!("the log in {:?} has gone", layout.dir))
    }

    /// Makes the loaded data the log's base, before any write is taken.
    fn found_log(&mut self) -> Outcome {
        self.start_rewrite();
        while let Some(pause_ms) = self.advance_task() {
            if !self.breathe(0) {
                return Ok(());
            }
            std::thread::sleep(Duration::from_micros(200 * pause_ms));
        }
        let dir = Layout::new(&self.config).dir;
        let loss = self.durability.log_loss.as_ref();
        loss.map_or(Ok(()), |why| Err(format!("cannot start the log in {dir:?}: {why}")))
    }
}
