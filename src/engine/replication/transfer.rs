//! A full sync: one snapshot, streamed to every replica that was waiting for it.
//!
//! The snapshot's thread writes into a short pipe, which is emptied as fast as the slowest of
//! those replicas reads. A replica that must be told the length first gets it from a file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};

use super::replicas::{Offer, Stage};
use crate::engine::stats::random_id;
use crate::engine::{ClientId, Engine, State};
use crate::persistence::snapshot::{Contents, Snapshot};

const CHUNK_BYTES: usize = 128 * 1024;
const PIPE_CHUNKS: usize = 16;

/// No more is taken from the pipe while a replica has this much unsent.
const WINDOW_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// `$length`, and the RDB.
    Sized,
    /// `$EOF:mark`, the RDB, and the mark.
    Marked,
    /// The same, with thin bitmaps as commands after the RDB.
    MarkedWithThin,
}

impl Form {
    fn suiting(offer: &Offer) -> Form {
        match (offer.takes_mark, offer.takes_thin) {
            (false, _) => Form::Sized,
            (true, false) => Form::Marked,
            (true, true) => Form::MarkedWithThin,
        }
    }
}

pub struct Transfer {
    form: Form,
    snapshot: Snapshot,
    /// Absent once the snapshot's thread is done with it, or nobody wants more.
    chunks: Option<Receiver<Vec<u8>>>,
    has_begun: bool,
}

struct Pipe(SyncSender<Vec<u8>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.0.send(chunk.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_payload(contents: Contents, form: Form, pipe: Pipe) -> io::Result<()> {
    let (mut out, mark) = (BufWriter::with_capacity(CHUNK_BYTES, pipe), random_id());
    if form == Form::Sized {
        let path = format!("temp-sync-{mark}.rdb");
        let mut file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        fs::remove_file(&path)?;
        contents.write_to(&mut file)?;
        write!(out, "${}\r\n", file.stream_position()?)?;
        file.rewind()?;
        io::copy(&mut file, &mut out)?;
    } else {
        write!(out, "$EOF:{mark}\r\n")?;
        contents.write_to(&mut out)?;
        out.write_all(mark.as_bytes())?;
    }
    out.flush()
}

impl Engine {
    fn ids_at(&mut self, stage: Stage) -> Vec<ClientId> {
        self.replication.replicas.at(stage).map(|replica| replica.id).collect()
    }

    /// Keeps those that have had nothing yet from giving up.
    pub(super) fn reassure_waiting_replicas(&mut self) {
        let mut waiting = self.ids_at(Stage::Queued);
        if self.replication.transfer.as_ref().is_some_and(|transfer| !transfer.has_begun) {
            waiting.extend(self.ids_at(Stage::Receiving));
        }
        waiting.into_iter().for_each(|id| self.deliver(id, b"\n"));
    }

    pub(super) fn transfer_step(&mut self) -> Option<u64> {
        let mut transfer = self.replication.transfer.take().or_else(|| self.start_transfer())?;
        let receivers = self.ids_at(Stage::Receiving);
        if receivers.is_empty() {
            transfer.snapshot.abandon();
            transfer.chunks = None;
        }
        let is_busy =
            self.walk_on(&mut transfer.snapshot) | self.pass_on(&mut transfer, &receivers);
        if transfer.chunks.is_none() && transfer.snapshot.is_finished() {
            let outcome = transfer.snapshot.finish(&mut self.keyspace);
            self.end_transfer(transfer.form, outcome);
            return Some(0);
        }
        self.replication.transfer = Some(transfer);
        Some(u64::from(!is_busy))
    }

    fn start_transfer(&mut self) -> Option<Transfer> {
        let form = Form::suiting(&self.replication.replicas.at(Stage::Queued).next()?.offer);
        if self.keyspace.is_snapshotting() {
            return None;
        }
        let (position, now_ms) = (self.position()?, self.now_ms());
        for replica in self.replication.replicas.at(Stage::Queued) {
            if Form::suiting(&replica.offer) == form {
                (replica.stage, replica.given) = (Stage::Receiving, position.offset);
                replica.heard_ms = now_ms;
                if replica.knows_offsets {
                    let answer = format!("FULLRESYNC {} {}", position.id, position.offset);
                    self.clients[replica.id].reply.status(answer);
                }
            }
        }
        self.stream_grew();
        let plan = self.snapshot_plan(form == Form::MarkedWithThin);
        let (pipe, chunks) = sync_channel(PIPE_CHUNKS);
        let job = move |contents| write_payload(contents, form, Pipe(pipe));
        match Snapshot::start(&mut self.keyspace, plan, job) {
            Ok(snapshot) => {
                Some(Transfer { form, snapshot, chunks: Some(chunks), has_begun: false })
            }
            Err(error) => {
                self.end_transfer(form, Err(error));
                None
            }
        }
    }

    /// Says whether it could go on at once.
    fn walk_on(&mut self, snapshot: &mut Snapshot) -> bool {
        let stop_at = self.clock.ticks() + self.clock.ticks_per_ms() / 2;
        while snapshot.advance(&mut self.keyspace) {
            if self.clock.ticks() > stop_at {
                return true;
            }
        }
        false
    }

    /// Says whether any chunk has moved.
    fn pass_on(&mut self, transfer: &mut Transfer, receivers: &[ClientId]) -> bool {
        let (now_ms, mut has_moved) = (self.now_ms(), false);
        while let Some(chunks) = &transfer.chunks {
            let mut all_have_room = true;
            for replica in self.replication.replicas.at(Stage::Receiving) {
                if self.clients[replica.id].unsent_bytes() < WINDOW_BYTES {
                    replica.heard_ms = now_ms;
                } else {
                    all_have_room = false;
                }
            }
            match all_have_room.then(|| chunks.try_recv()) {
                None | Some(Err(TryRecvError::Empty)) => break,
                Some(Ok(chunk)) => {
                    for &id in receivers {
                        self.clients[id].reply.raw(&chunk);
                        self.attend(id);
                    }
                    (transfer.has_begun, has_moved) = (true, true);
                }
                Some(Err(TryRecvError::Disconnected)) => transfer.chunks = None,
            }
        }
        has_moved
    }

    fn end_transfer(&mut self, form: Form, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            for id in self.ids_at(Stage::Receiving) {
                self.drop_replica(id, &format!("its snapshot failed: {error}"));
            }
        }
        for replica in self.replication.replicas.at(Stage::Receiving) {
            let streams_at_once = form == Form::Sized && !replica.offer.wants_only_snapshot;
            replica.stage = if streams_at_once { Stage::Online } else { Stage::Loading };
            let client = &mut self.clients[replica.id];
            client.state.set(State::CLOSING, replica.offer.wants_only_snapshot);
            tracing::info!("the snapshot for the replica at {} is done", client.peer.address);
        }
        self.stream_grew();
    }
}
