//! Which way a request may be continued. A socket is the first choice, since nothing is stored.

use sidewire_api::failed_checks::Feature;

use super::off::Off;
use crate::conversation::{Context, Understood, View};
use crate::dialect::continuation::{Via, is_eligible};
use crate::settings::Settings;
use crate::socket;

/// In the order of choice.
pub const ALL: [Via; 2] = [Via::Socket, Via::Stored];

/// The profile under which the settings let `request` go that way, if its form does too.
pub fn profile(settings: &Settings, via: Via, request: &Understood) -> Option<String> {
    let Context { head, request: whole, .. } = &request.context;
    (request.purpose.is_turn() && !request.transcript.is_delta && is_eligible(via, whole)).then_some(())?;
    settings.continuation.profile(via, &head.route, &whole.model()?).map(ToString::to_string)
}

/// The first of `ways` that is open to `request`, or why the last is not. `None` if none is switched on for it.
pub fn choose(view: View<'_>, off: &Off, ways: &[Via], request: &Understood) -> Option<Result<Via, String>> {
    let ways = ways.iter().filter(|&&via| profile(view.settings, via, request).is_some());
    ways.map(|&via| obstacle(view, off, via, &request.context).map_or(Ok(via), Err)).reduce(Result::or)
}

fn obstacle(view: View<'_>, off: &Off, via: Via, Context { head, request, .. }: &Context) -> Option<String> {
    let feature = if via == Via::Socket { Feature::SocketContinuation } else { Feature::StoredContinuation };
    if let Some(failed) = view.settings.failed_checks.find(feature, &head.route, &request.model()?) {
        return Some(failed.explanation());
    }
    match (via, off.why(view.now, via, head)) {
        (_, Some(why)) => Some(format!("the route is off: {why}")),
        (Via::Socket, _) if !socket::takes(head) => Some("this login is not used on a socket".into()),
        (Via::Stored, _) if head.needs_login_consent(view.settings) => {
            Some("probing a subscription login needs reuse_login = true on its route".into())
        }
        _ => None,
    }
}
