//! `NoTimeOut=<seconds>`: the job runs on by itself, and its visitor gets a page that asks again at that period.
//! Request numbers can be guessed, so a result is given only against a random cookie and the same user name.

use super::resend::Resend;
use crate::dispatcher::{Dispatcher, Job};
use crate::reply::{Answer, Whole};
use a2z_protocol::failure::{Language, Notice};
use a2z_protocol::hop::VISITOR_COOKIE as COOKIE;
use a2z_protocol::message::{ReplyHead, Request};
use a2z_protocol::query::Query;
use a2z_protocol::{Failure, RequestNumber, Token, common};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// The parameter of the address that the waiting page asks again.
const RESULT: &str = "A2Z_Result";
/// Jobs that run, and results that are kept.
const SEATS: usize = 1000;
/// How long a result is kept, so that its page can be reloaded.
const KEPT: Duration = Duration::from_secs(600);
/// Half of [`KEPT`], so that no result goes before it is asked for.
const LONGEST_PERIOD: u64 = 300;
/// An answer that comes this soon, such as a refusal, needs no waiting page.
const AT_ONCE: Duration = Duration::from_millis(100);

/// What a request asks of the waiting room.
pub enum Wish {
    /// To wait, with this many seconds between looks.
    Wait(u64),
    Collect(RequestNumber),
}

impl Wish {
    pub fn of(query: &Query) -> Result<Option<Self>, Failure> {
        let given = |name| query.get(name).map(str::trim).filter(|value| !matches!(*value, "" | "0"));
        Ok(match (given(RESULT), given("NoTimeOut")) {
            (Some(number), _) => Some(Self::Collect(number.parse().map_err(|_| Failure::UnknownResult)?)),
            (_, Some(period)) => {
                let period = common::seconds(period).map_err(|_| Failure::BadParameter)?;
                Some(Self::Wait(period.as_secs().clamp(1, LONGEST_PERIOD)))
            }
            _ => None,
        })
    }
}

#[derive(Default)]
pub struct WaitingRoom(Arc<Mutex<FxHashMap<RequestNumber, Arc<Seat>>>>);

struct Seat {
    visitor: Token,
    user: Option<String>,
    /// The value of the `Refresh` header.
    refresh: String,
    result: OnceLock<Whole>,
}

impl WaitingRoom {
    pub async fn enter(
        &self,
        dispatcher: &Arc<Dispatcher>,
        resend: &Arc<Resend>,
        job: Job,
        period: u64,
        language: Language,
    ) -> Answer {
        let number = job.number;
        // The project is named so that the shim sends the next look here, too.
        let refresh =
            format!("{period}; url=?{}&{RESULT}={number}", job.request.charset.pair("P", job.project.as_str()));
        let visitor = cookie(&job.request).and_then(Token::generated).unwrap_or_else(Token::generate);
        let seat = Arc::new(Seat { visitor, user: job.request.user.clone(), refresh, result: OnceLock::new() });
        if !self.take_seat(number, seat.clone()) {
            let refusal = dispatcher.refuse(Some(number), job.request.client, Failure::Overloaded);
            return resend.offer(dispatcher, &job, refusal, language);
        }
        let (dispatcher, resend, seats, filled) = (dispatcher.clone(), resend.clone(), self.0.clone(), seat.clone());
        let running = tokio::spawn(async move {
            let result = dispatcher.run_whole(Job { patient: true, ..job.clone() }).await;
            let _ = filled.result.set(resend.offer(&dispatcher, &job, result, language));
            tokio::spawn(async move {
                tokio::time::sleep(KEPT).await;
                seats.lock().remove(&number);
            });
        });
        if tokio::time::timeout(AT_ONCE, running).await.is_ok() {
            self.0.lock().remove(&number);
        }
        seat.answer(number, language)
    }

    /// In a full room, the oldest finished job makes way.
    fn take_seat(&self, number: RequestNumber, seat: Arc<Seat>) -> bool {
        let mut seats = self.0.lock();
        if seats.len() == SEATS {
            let finished = seats.iter().filter(|(_, seat)| seat.result.get().is_some());
            let Some(oldest) = finished.map(|(&number, _)| number).min() else { return false };
            seats.remove(&oldest);
        }
        seats.insert(number, seat);
        true
    }

    /// Someone else's result looks the same as none.
    pub fn collect(&self, number: RequestNumber, request: &Request, language: Language) -> Option<Answer> {
        let seat = self.0.lock().get(&number).cloned()?;
        let is_theirs = seat.visitor.matches(cookie(request)?) && seat.user == request.user;
        is_theirs.then(|| seat.answer(number, language))
    }
}

impl Seat {
    fn answer(&self, number: RequestNumber, language: Language) -> Answer {
        if let Some(result) = self.result.get() {
            return result.clone().into();
        }
        let notice = Notice {
            heading: language.pick("処理中です", "In progress"),
            advice: language.pick(
                "このままお待ちください。終わると結果が表示されます。",
                "The result will appear here when it is ready.",
            ),
            refresh: Some(&self.refresh),
            ..Notice::default()
        };
        let page = notice.page(Some(number), language);
        let cookie = format!("{COOKIE}={}; HttpOnly; SameSite=Lax", self.visitor.expose());
        let headers = vec![("refresh".into(), self.refresh.clone()), ("set-cookie".into(), cookie)];
        Whole { node: None, outcome: Ok((ReplyHead { headers, ..ReplyHead::page(page.len()) }, page.into())) }.into()
    }
}

fn cookie(request: &Request) -> Option<&[u8]> {
    let mut cookies = request.header("cookie")?.split(|&byte| byte == b';');
    cookies.find_map(|cookie| cookie.trim_ascii().strip_prefix(COOKIE.as_bytes())?.strip_prefix(b"="))
}
