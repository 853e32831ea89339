//! The page for a save whose outcome is unknown. Its button posts the very same request, wrapped, with the number
//! that it first ran under. The database knows a save by that number, so it is applied once whatever happened before.

use crate::dispatcher::{Dispatcher, Job};
use crate::reply::Answer;
use a2z_protocol::failure::{Language, Notice};
use a2z_protocol::message::{ReplyHead, Request};
use a2z_protocol::query::{CHARSET, Charset, Query};
use a2z_protocol::{Failure, Token, again};
use bytes::Bytes;

pub struct Resend {
    proofs: again::Proofs,
    debug: bool,
}

impl Resend {
    pub fn new(node_token: &Token, debug: bool) -> Self {
        Self { proofs: again::Proofs::new(node_token), debug }
    }

    /// Puts our page in the place of a failure, if the job may safely be sent again. It holds the whole request, so
    /// it counts against the memory for results. With none left, the visitor is only told that the outcome is unknown.
    pub fn offer<B: From<Bytes>>(
        &self,
        dispatcher: &Dispatcher,
        job: &Job,
        answer: Answer<B>,
        language: Language,
    ) -> Answer<B> {
        let Some((head, page)) = answer.outcome.as_ref().err().and_then(|failed| self.page(job, failed, language))
        else {
            return answer;
        };
        match dispatcher.hold_result(page.as_bytes()) {
            Ok(page) => Answer { node: answer.node, outcome: Ok((head, page.into())) },
            Err(_) => Failure::Unconfirmed.into(),
        }
    }

    fn page(&self, job: &Job, failed: &(Failure, String), language: Language) -> Option<(ReplyHead, String)> {
        let failure = match failed.0 {
            failure @ (Failure::Unconfirmed | Failure::SaveTimeout) => failure,
            // Whatever stopped a repeat says nothing of the first try.
            _ if job.repeat => Failure::Unconfirmed,
            _ => return None,
        };
        // A node would have refused it, and the button would make it our own.
        if job.request.cross_site().is_some() {
            return None;
        }
        let form = again::wrap(&job.request, &job.body).map(|parcel| self.form(job, &parcel, language));
        let advice = match form {
            Some(_) => language.pick(
                "データが保存されている可能性があります。下のボタンで同じ内容をもう一度送信してください。二重に保存されることはありません。",
                "Your data may have been saved. Send it again with this button: it will not be saved twice.",
            ),
            None => language.pick(
                "データが保存されている可能性があります。内容が大きいため、この画面からは再送信できません。もう一度入力する前に、内容を確認してください。",
                "Your data may have been saved. It is too large to send again from this page, so check before you enter it again.",
            ),
        };
        let (heading, status) = (failure.heading(language), failure.status());
        let detail = self.debug.then_some(&*failed.1);
        let notice = Notice { heading, advice, detail, status: Some(status), ..Notice::default() };
        let page = notice.page_with(&form.unwrap_or_default(), Some(job.number), language);
        let headers = vec![("cache-control".into(), "no-store".into())];
        Some((ReplyHead { status, headers, length: page.len() as u64 }, page))
    }

    /// The address is only a query, so it holds under any path. It names the project for the shim's sake.
    fn form(&self, job: &Job, parcel: &str, language: Language) -> String {
        let parcel = self.proofs.add(parcel, job.request.first_number().unwrap_or(job.number));
        format!(
            "<form method=\"post\" action=\"?{}&amp;{CHARSET}=UTF-8\">\
             <input type=\"hidden\" name=\"{}\" value=\"{parcel}\"><button>{}</button></form>",
            Charset::Utf8.pair("P", job.project.as_str()),
            again::FIELD,
            language.pick("もう一度送信する", "Send again"),
        )
    }

    /// The request and body that this one carries, if it carries any.
    pub fn unwrap(&self, carrier: &Request, parameters: &Query) -> Result<Option<(Request, Bytes)>, Failure> {
        let Some(parcel) = carrier.post.then(|| parameters.get(again::FIELD)).flatten() else { return Ok(None) };
        if carrier.cross_site().is_some() {
            return Err(Failure::CrossSite);
        }
        let (mut request, body) = again::unwrap(parcel, carrier)?;
        if let Some(first) = self.proofs.first_number(parcel)? {
            request.keep_first_number(first);
        }
        Ok(Some((request, body)))
    }
}
