//! Plays the scenes in order, each a second time if a check fails, within the budget.

use std::time::Duration;

use sidewire_os::signal::{Signal, Signals};

use super::check::{Check, Finding, Setback, Verdict};
use super::cost::{Budget, TRIES};
use super::key::Key;
use super::scene::{Scene, Take};
use super::stage::Stage;
use super::target::Target;
use crate::output;

/// For one try at a scene.
const DEADLINE: Duration = Duration::from_mins(5);
/// The words of a first try on a local server, which has no minimum and may read slowly.
const SHORT: u64 = 200;

/// What has come of one check.
pub struct Outcome {
    pub check: Check,
    /// Of the last try.
    pub finding: Finding,
    /// What the tries that failed got.
    pub failures: Vec<String>,
}

impl Outcome {
    /// Some hosts leave out a count of 0, so that one miss looks like having no cache.
    fn is_doubtful(&self) -> bool {
        matches!(
            (self.finding.verdict, self.check),
            (Verdict::Fails, _) | (Verdict::NotOffered, Check::CacheRead)
        )
    }
}

pub struct Run {
    pub target: Target,
    key: Key,
    may_store: bool,
    words: u64,
    /// The cache was not read at once, and may need a moment for each entry.
    is_slow: bool,
    pub budget: Budget,
    pub outcomes: Vec<Outcome>,
    /// Why the remaining checks were not made.
    pub stopped: Option<Setback>,
    pub interruption: Option<Signal>,
}

impl Run {
    pub fn new(target: Target, key: Key, budget: Budget, may_store: bool) -> Self {
        let expectation = target.expectation();
        let words =
            if target.is_local() && !expectation.is_known { SHORT } else { expectation.cached_length };
        Self {
            target,
            key,
            may_store,
            words,
            is_slow: false,
            budget,
            outcomes: Vec::new(),
            stopped: None,
            interruption: None,
        }
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.outcomes.iter().filter(|outcome| outcome.finding.verdict == verdict).count()
    }

    pub fn outcome(&self, check: Check) -> Option<&Outcome> {
        self.outcomes.iter().find(|outcome| outcome.check == check)
    }

    pub async fn all(&mut self, signals: &mut Signals) {
        for scene in Scene::ALL {
            let findings = match self.excuse(scene) {
                Some(finding) => vec![finding; scene.checks().len()],
                None => {
                    output::note(format_args!("Checking {scene}"));
                    self.attempt(scene, false, signals).await
                }
            };
            let outcome = |(&check, finding): (&Check, Finding)| Outcome {
                check,
                failures: Vec::from_iter((finding.verdict == Verdict::Fails).then(|| finding.got.clone())),
                finding,
            };
            let mut outcomes = Vec::from_iter(scene.checks().iter().zip(findings).map(outcome));
            for _ in 1..TRIES {
                if self.stopped.is_none() && outcomes.iter().any(Outcome::is_doubtful) {
                    self.repeat(scene, &mut outcomes, signals).await;
                }
            }
            self.outcomes.extend(outcomes);
        }
    }

    async fn repeat(&mut self, scene: Scene, outcomes: &mut [Outcome], signals: &mut Signals) {
        output::note(format_args!("Checking {scene} again"));
        let unread = outcomes.iter().find(|it| it.check == Check::CacheRead && it.is_doubtful());
        self.is_slow |= unread.is_some();
        if unread.is_some_and(|it| it.finding.verdict == Verdict::Fails) {
            // It may be a relay to a provider that has a minimum.
            self.words = self.target.expectation().cached_length;
        }
        for (outcome, finding) in outcomes.iter_mut().zip(self.attempt(scene, true, signals).await) {
            if outcome.finding.verdict == Verdict::Holds {
                continue;
            }
            outcome.failures.extend((finding.verdict == Verdict::Fails).then(|| finding.got.clone()));
            outcome.finding = finding;
        }
    }

    /// Why a scene is not played.
    fn excuse(&self, scene: Scene) -> Option<Finding> {
        let needed = scene.needs().and_then(|check| self.outcome(check));
        let got = match needed.filter(|needed| needed.finding.verdict != Verdict::Holds) {
            _ if let Some(why) = scene.obstacle(&self.target) => {
                return Some(Finding::new(Verdict::NotOffered, why));
            }
            _ if self.stopped.is_some() => "the checks stopped".into(),
            _ if scene == Scene::Stored && !self.may_store => {
                "it stores text; --allow-storage agrees to that".into()
            }
            Some(needed) if needed.check == Check::Usage => "it needs usage".into(),
            Some(needed) => format!("it needs a {}", needed.check.words().0),
            None => return None,
        };
        Some(Finding::new(Verdict::NotChecked, got))
    }

    /// Gives a finding for each of the scene's checks.
    async fn attempt(&mut self, scene: Scene, is_repeat: bool, signals: &mut Signals) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Err(mut setback) = self.play(scene, is_repeat, &mut findings, signals).await {
            setback.said = setback.said.map(|said| self.key.hidden_in(&said));
            // Without an answer to the very first request, there is nothing to go on.
            if setback.is_final || (self.outcomes.is_empty() && findings.is_empty() && !is_repeat) {
                let said = setback.said.take();
                self.stopped = Some(Setback { said, ..setback.clone() });
                findings.push((&setback).into());
                setback = Setback::new("the checks stopped");
            }
            findings.resize(scene.checks().len(), (&setback).into());
        }
        let hidden = |finding: Finding| {
            let said = finding.said.as_deref().map(|said| self.key.hidden_in(said));
            finding.saying(said)
        };
        findings.into_iter().map(hidden).collect()
    }

    async fn play(
        &mut self,
        scene: Scene,
        is_repeat: bool,
        findings: &mut Vec<Finding>,
        signals: &mut Signals,
    ) -> Result<(), Setback> {
        let (target, limited) = (&self.target, scene.most(self.words));
        let most = limited + scene.unlimited(target);
        if !self.budget.has_room_for(most) {
            return Err(Setback::new("it could cost more than is left of what you agreed to"));
        }
        let stage = Stage::start(target, &self.key, &scene.features(target)).await?;
        let take = Take { words: self.words, is_patient: (is_repeat || self.is_slow) && !target.is_local() };
        let played = tokio::select! {
            played = tokio::time::timeout(DEADLINE, scene.play(&stage, take, findings)) => {
                played.unwrap_or_else(|_| Err(Setback::new("the provider took more than five minutes")))
            }
            signal = signals.next() => {
                self.interruption = Some(signal);
                Err(Setback { is_final: true, ..Setback::new("you ended the run") })
            }
        };
        let Stage { scratch, http, searches, .. } = stage;
        drop(http);
        // Without its rows, nothing says what is left to spend.
        let rows = scratch.close().await.map_err(|error| Setback { is_final: true, ..error.into() })?;
        self.budget.charge(&rows, most, searches.get());
        played
    }
}
