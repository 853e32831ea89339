//! Keeps each request that ended abnormally, so that an operator can run it again.
//! It stays in the data folder, encrypted with a key derived from the admin token, for a limited time.

use a2z_protocol::message::Request;
use a2z_protocol::{RequestNumber, Token, codec, hop};
use anyhow::{Context, Result};
use bytes::Bytes;
use parking_lot::Mutex;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Weak};
use std::{fs, io, thread, time::Duration};

pub const KEPT_REQUESTS: usize = 1000;
const KEPT_BYTES: u64 = 256 * 1024 * 1024;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const PRUNING_PERIOD: Duration = Duration::from_secs(300);
/// The first byte of a file. It is followed by the sealed request and body.
const FORMAT: u8 = 1;

pub struct Replays {
    folder: PathBuf,
    token: Token,
    arriving: SyncSender<Ended>,
    /// Those that have a file, each with its latest replay.
    kept: Mutex<BTreeMap<RequestNumber, Option<Replayed>>>,
}

pub struct Ended {
    pub number: RequestNumber,
    pub request: Arc<Request>,
    pub body: Bytes,
    /// Called once the file is there.
    pub then: Box<dyn FnOnce() + Send>,
}

#[derive(Clone, serde::Serialize)]
pub struct Replayed {
    pub number: String,
    pub status: u16,
}

impl Replays {
    /// Files are written by a thread of their own, which ends when this is dropped.
    pub fn start(data: &Path, admin: &Token) -> Arc<Self> {
        let (arriving, arrivals) = mpsc::sync_channel(KEPT_REQUESTS);
        let replays =
            Arc::new(Self { folder: data.join("replay"), token: admin.clone(), arriving, kept: Mutex::default() });
        replays.tidy(None);
        let weak: Weak<Self> = Arc::downgrade(&replays);
        thread::spawn(move || {
            loop {
                match (arrivals.recv_timeout(PRUNING_PERIOD), weak.upgrade()) {
                    (Err(RecvTimeoutError::Disconnected), _) | (_, None) => return,
                    (ended, Some(replays)) => replays.tidy(ended.ok()),
                }
            }
        });
        replays
    }

    /// Never waits. With a thousand still to be written, this one is not kept.
    pub fn keep(&self, ended: Ended) {
        let _ = self.arriving.try_send(ended);
    }

    /// `None` if it is no longer kept, or the admin token has changed.
    pub fn open(&self, number: RequestNumber) -> Option<(Request, Bytes)> {
        let mut file = fs::read(self.folder.join(number.to_string())).ok()?;
        let [FORMAT, sealed @ ..] = &mut file[..] else { return None };
        let opened = self.key(number).open_in_place(nonce(), Aad::empty(), sealed).ok()?;
        let (mut request, body): (Request, Bytes) = codec::decode(opened).ok()?;
        // Only a start file has neither, and one that was kept before there were marks has none.
        if request.headers.is_empty() && request.client.is_none() {
            request.set_header(hop::START_FILE, Some(b""));
        }
        request.keep_first_number(number);
        // Its page may go to a file.
        request.set_header("accept-encoding", None);
        Some((request, body))
    }

    pub fn kept(&self) -> BTreeMap<RequestNumber, Option<Replayed>> {
        self.kept.lock().clone()
    }

    pub fn note(&self, number: RequestNumber, replayed: Replayed) {
        self.kept.lock().entry(number).and_modify(|latest| *latest = Some(replayed));
    }

    fn tidy(&self, ended: Option<Ended>) {
        let written = ended.map(|ended| (self.write(&ended), ended));
        if let Err(error) = self.prune() {
            tracing::warn!("cannot prune {}: {error}", self.folder.display());
        }
        match written {
            Some((Ok(()), ended)) => (ended.then)(),
            Some((Err(error), ended)) => {
                tracing::warn!(request = %ended.number, "cannot keep the request for a replay: {error:#}");
            }
            None => {}
        }
    }

    fn write(&self, Ended { number, request, body, .. }: &Ended) -> Result<()> {
        let mut sealed = codec::encode(&(request, body));
        self.key(*number)
            .seal_in_place_append_tag(nonce(), Aad::empty(), &mut sealed)
            .ok()
            .context("cannot encrypt")?;
        fs::create_dir_all(&self.folder)?;
        Ok(fs::write(self.folder.join(number.to_string()), [&[FORMAT], &sealed[..]].concat())?)
    }

    fn prune(&self) -> io::Result<()> {
        let numbered = |file: fs::DirEntry| Some((file.file_name().to_str()?.parse().ok()?, file.path()));
        let files: BTreeMap<RequestNumber, _> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(numbered).collect();
        let (mut bytes, mut stay) = (0, Vec::new());
        for (number, path) in files.into_iter().rev() {
            let metadata = path.metadata()?;
            bytes += metadata.len();
            let is_old = metadata.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR);
            if stay.len() == KEPT_REQUESTS || bytes > KEPT_BYTES || is_old {
                fs::remove_file(path)?
            } else {
                stay.push(number)
            }
        }
        let mut kept = self.kept.lock();
        *kept = stay.into_iter().map(|number| (number, kept.remove(&number).flatten())).collect();
        Ok(())
    }

    /// A key of its own for each request, whose number never repeats. So one nonce serves them all.
    fn key(&self, number: RequestNumber) -> LessSafeKey {
        let key = self.token.derive(&format!("replay {number}"));
        LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &key).expect("32 bytes are a ChaCha20 key"))
    }
}

fn nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; NONCE_LEN])
}
