//! One request, as a project sees it.

use crate::{Cancel, Keys};
use a2z_protocol::failure::Language;
use a2z_protocol::message::Request;
use a2z_protocol::query::Query;
use a2z_protocol::{Letter, RequestNumber};

#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub number: RequestNumber,
    /// None with no cluster.
    pub node: Option<Letter>,
    pub request: &'a Request,
    /// As it was posted. `query` has its parameters.
    pub body: &'a [u8],
    pub query: &'a Query<'a>,
    pub keys: &'a Keys,
    pub cancel: &'a Cancel,
    /// Who has logged in, once that has been checked.
    pub user: Option<&'a str>,
    pub roles: &'a [String],
}

impl Visit<'_> {
    /// The number under which this request first ran, which a replay keeps.
    pub(crate) fn first_number(&self) -> RequestNumber {
        self.request.first_number().unwrap_or(self.number)
    }

    pub(crate) fn language(&self) -> Language {
        Language::accepted(self.request.header("accept-language"))
    }
}
