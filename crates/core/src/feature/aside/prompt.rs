//! The words with which a side question is put to the model.

use sidewire_api::{Discussion, RoundState};

pub(super) const OPENING: &str = "The user has stepped out of the session to ask you a side question.";
const NOTICE: &str = "This is a temporary side conversation: the agent that is doing the work carries on separately and \
will not see it. Do not continue the task.";
pub(super) const WITH_TOOLS: &str = "If you need to look something up, you can read, search and list files in the working \
directory (through a shell tool only if you have no other: one plain cat, sed -n, ls, rg, grep or find, without pipes). \
Nothing else will run.";
pub(super) const WITHOUT_TOOLS: &str = "Tools are not available here, so answer from what you already know.";
const EARLIER: &str = "The side conversation so far:";

/// `earlier` is the discussion that the question continues on a new fork. Its unanswered questions are left out.
pub(super) fn framed(question: &str, earlier: &Discussion, tools: &str) -> String {
    let mut answered = earlier.clone();
    answered.rounds.retain(|round| matches!(round.state, RoundState::Done(_)));
    let earlier = match answered.rounds.is_empty() {
        true => String::new(),
        false => format!("\n{EARLIER}\n\n{}", answered.markdown()),
    };
    format!("<aside>\n{OPENING} {NOTICE} {tools}\n{earlier}</aside>\n\n{question}")
}
