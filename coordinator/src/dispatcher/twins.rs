//! `DenyContiRequest`: finds the unanswered request that a new one repeats.

use super::Job;
use a2z_protocol::{RequestNumber, codec};
use ring::digest::{Context, SHA256};
use rustc_hash::FxHashMap;
use std::collections::HashMap;

type Fingerprint = Vec<u8>;

#[derive(Default)]
pub struct Twins {
    latest: HashMap<Fingerprint, RequestNumber>,
    fingerprints: FxHashMap<RequestNumber, Fingerprint>,
}

impl Twins {
    /// The earlier request with the same address, user, cookies, query and body. A start file has no address to tell
    /// one user from another, so it has no twin.
    pub fn arrive(&mut self, job: &Job) -> Option<RequestNumber> {
        let (request, mut digest) = (&job.request, Context::new(&SHA256));
        // Behind a proxy all visitors share an address. These headers need no trust here: they can only keep apart.
        let headers = ["cookie", "authorization", "x-forwarded-for"].map(|name| request.header(name));
        digest.update(&codec::encode(&(request.client?, &request.user, headers, &request.query)));
        digest.update(&job.body);
        let fingerprint = digest.finish().as_ref().to_vec();
        self.fingerprints.insert(job.number, fingerprint.clone());
        let earlier = self.latest.insert(fingerprint, job.number)?;
        self.fingerprints.remove(&earlier);
        Some(earlier)
    }

    pub fn leave(&mut self, number: RequestNumber) {
        if let Some(fingerprint) = self.fingerprints.remove(&number) {
            self.latest.remove(&fingerprint);
        }
    }
}
