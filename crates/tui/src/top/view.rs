//! What `top` shows, and what its keys mean. Selections are kept by identity, so that new traffic does not move them.

use crossterm::event::{Event, KeyCode, KeyModifiers};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Table, TableState, Wrap};
use sidewire_api::display::{age, count, dollars, money, one_line, price};
use sidewire_api::{Activity, Conversation, Ink, Quota, Request};

use super::bars;
use crate::Error;

const RECENT: usize = 12;
/// The share of a window from which its line is red.
const LOW: f64 = 0.9;
const KEYS: &str = "↑↓ conversation  ←→ request  Enter why  a aside  q leave";

pub enum Action {
    Leave,
    Aside(String),
}

#[derive(Default)]
pub struct View {
    all: Vec<Activity>,
    quota: Vec<Quota>,
    conversation: Option<String>,
    /// `None` follows the newest.
    request: Option<Timestamp>,
    explains: bool,
    problem: Option<String>,
}

impl View {
    pub fn update(&mut self, fresh: Result<(Vec<Activity>, Vec<Quota>), Error>) {
        self.problem =
            fresh.map(|fresh| (self.all, self.quota) = fresh).err().map(|error| one_line(&error.to_string()));
    }

    /// The selected conversation and request, with their positions.
    fn selected(&self) -> Option<(usize, &Activity, usize)> {
        let at = self
            .all
            .iter()
            .position(|activity| Some(&activity.conversation.id) == self.conversation.as_ref())
            .unwrap_or(0);
        let activity = self.all.get(at)?;
        let request = activity.requests.iter().position(|request| Some(request.time) == self.request);
        Some((at, activity, request.unwrap_or(activity.requests.len().saturating_sub(1))))
    }

    pub fn handle(&mut self, event: Event) -> Option<Action> {
        let key = event.as_key_press_event()?;
        match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Some(Action::Leave);
            }
            KeyCode::Esc | KeyCode::Enter if self.explains => return self.explain(false),
            KeyCode::Esc | KeyCode::Char('q') => return Some(Action::Leave),
            _ => {}
        }
        let (at, activity, request) = self.selected()?;
        let id = |at: usize| self.all.get(at).unwrap_or(activity).conversation.id.clone();
        let time = |at: usize| activity.requests.get(at).map(|request| request.time);
        let (conversation, request) = match key.code {
            KeyCode::Char('a') => return Some(Action::Aside(id(at))),
            KeyCode::Up | KeyCode::Char('k') => (id(at.saturating_sub(1)), None),
            KeyCode::Down | KeyCode::Char('j') => (id(at + 1), None),
            KeyCode::Left | KeyCode::Char('h') => (id(at), time(request.saturating_sub(1))),
            KeyCode::Right | KeyCode::Char('l') => (id(at), time(request + 1)),
            KeyCode::Enter => {
                let miss =
                    activity.requests.iter().take(request + 1).rposition(|request| request.why.is_some());
                (id(at), time(miss.unwrap_or(request)))
            }
            _ => return None,
        };
        (self.conversation, self.request) = (Some(conversation), request);
        self.explain(self.explains || key.code == KeyCode::Enter)
    }

    fn explain(&mut self, explains: bool) -> Option<Action> {
        self.explains = explains;
        None
    }

    pub fn draw(&self, frame: &mut Frame) {
        let area = frame.area();
        let listed = u16::try_from(self.all.len() + 1).unwrap_or(u16::MAX).min(area.height / 3).max(2);
        let [quota, list, requests, why, footer] = Layout::vertical([
            Length((self.quota.len() as u16).min(area.height / 6)),
            Length(listed),
            Fill(1),
            Length(if self.explains { (area.height / 2).min(10) } else { 0 }),
            Length(1),
        ])
        .areas(area);
        frame.render_widget(self.quota.iter().map(|it| self.quota_line(it)).collect::<Text>(), quota);
        let keys = self.problem.as_ref().map_or(KEYS.dim(), |problem| problem.as_str().red());
        let legend =
            if area.width >= 90 && self.problem.is_none() { bars::legend() } else { Line::default() };
        frame.render_widget(legend.right_aligned(), footer);
        frame.render_widget(keys, footer);
        let Some((at, activity, request)) = self.selected() else {
            let hint = Paragraph::new("No conversations yet. Start an agent with `sidewire run AGENT`.");
            return frame.render_widget(hint.wrap(Wrap::default()), list);
        };
        self.draw_list(frame, list, at);
        draw_requests(frame, requests, activity, request);
        frame.render_widget(explanation(activity.requests.get(request)), why);
    }

    fn quota_line(&self, quota: &Quota) -> Line<'static> {
        let is_low = quota.windows.iter().any(|it| it.used >= LOW && !quota.has_reset(it, Timestamp::now()));
        let summary = if is_low { quota.summary().red() } else { quota.summary().into() };
        Line::from(vec![format!("{} quota  ", quota.title(&self.quota)).bold(), summary])
    }

    fn draw_list(&self, frame: &mut Frame, area: Rect, selected: usize) {
        let accounts = || self.all.iter().map(|it| &it.conversation.account);
        let has_subscription = accounts().any(|account| account.subscription.is_some());
        let has_bill =
            !has_subscription || accounts().any(|account| account.cost_usd > 0.0 || account.unpriced > 0);
        let if_shown = |is_shown| if is_shown { 0 } else { u16::MAX };
        // Each with the least width of screen that has room for it.
        let columns = [
            ("AGENT", Length(8), 0),
            ("DIRECTORY", Fill(1), 70),
            ("MODEL", Fill(1), 50),
            ("STATE", Length(9), 100),
            ("REQUESTS", Length(RECENT as u16), 80),
            ("  CONTEXT", Length(9), 0),
            (if has_subscription { "  BILLED" } else { "    COST" }, Length(8), if_shown(has_bill)),
            ("AT API PRICES", Length(13), if_shown(has_subscription)),
            ("  CACHE", Length(7), 0),
        ];
        let fits = |at: &usize| area.width >= columns[*at].2;
        let row = |Activity { conversation, requests }: &Activity| {
            let name = |name: &Option<String>| Line::from(one_line(name.as_deref().unwrap_or("-")));
            let folder = conversation
                .directory
                .as_ref()
                .and_then(|path| path.rsplit(std::path::is_separator).find(|part| !part.is_empty()))
                .map(str::to_owned);
            let recent = requests
                .iter()
                .skip(requests.len().saturating_sub(RECENT))
                .map(|request| bars::cell(request.usage));
            let figures = [
                conversation.context_tokens.map_or("-".into(), count),
                money(conversation.account.cost_usd, conversation.account.unpriced),
                (conversation.account.subscription.as_ref())
                    .map_or("-".into(), |it| money(it.cost_usd, it.unpriced)),
                conversation.account.time_left(),
            ];
            let cells = [
                name(&conversation.agent),
                name(&folder),
                name(&conversation.model),
                conversation.state.clone().into(),
                recent.collect(),
            ];
            let cells = cells.into_iter().chain(figures.map(|figure| Line::from(figure).right_aligned()));
            cells.enumerate().filter(|(at, _)| fits(at)).map(|(_, cell)| cell).collect::<Row>()
        };
        let shown = || (0..columns.len()).filter(fits).map(|at| columns[at]);
        let table = Table::new(self.all.iter().map(row), shown().map(|(_, width, _)| width));
        draw_table(
            frame,
            area,
            table.header(shown().map(|(name, ..)| name).collect::<Row>().dim()),
            selected,
        );
    }
}

fn draw_table(frame: &mut Frame, area: Rect, table: Table<'_>, selected: usize) {
    let table = table.highlight_symbol("▸ ").row_highlight_style(Style::new().bold());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}

fn title(conversation: &Conversation) -> String {
    let price = |cold| price(Some(cold), conversation.account.subscription.is_some());
    let cold = conversation.account.cold_usd.map(|cold| format!("going cold costs ~{}", price(cold)));
    let warm = conversation.account.warm.as_ref().map(|state| format!("keep-warm {state}"));
    let parts = [
        Some(format!("{} {}", conversation.purpose, conversation.id)),
        cold,
        warm,
        conversation.directory.clone(),
    ];
    one_line(&format!(" {} ", parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")))
}

fn cost(Request { cost_usd, estimated, .. }: &Request) -> String {
    money(cost_usd.unwrap_or(0.0), u64::from(*estimated || cost_usd.is_none()))
}

fn draw_requests(frame: &mut Frame, area: Rect, activity: &Activity, selected: usize) {
    let note_width = (area.width / 4).min(32);
    let bar_width = area.width.saturating_sub(38 + note_width);
    let longest = activity
        .requests
        .iter()
        .filter_map(|request| request.usage)
        .map(|usage| usage.prompt())
        .max()
        .unwrap_or(0);
    let row = |request: &Request| {
        let miss = request
            .why
            .as_ref()
            .map(|why| format!("{} {}", why.miss.finding.cause, dollars(why.miss.lost_usd)));
        Row::new([
            Line::from(age(request.time)).right_aligned().dim(),
            request.purpose.clone().into(),
            request.usage.map(|usage| bars::bar(usage, longest, bar_width)).unwrap_or_default(),
            Line::from(request.usage.map_or("-".into(), |usage| count(usage.prompt()))).right_aligned(),
            Line::from(request.usage.map_or("-".into(), |_| cost(request))).right_aligned(),
            one_line(&miss.or(request.error.clone()).unwrap_or_default()).red().into(),
        ])
    };
    let table = Table::new(activity.requests.iter().map(row), [4, 10, bar_width, 9, 8, note_width]);
    draw_table(
        frame,
        area,
        table.block(Block::new().borders(Borders::TOP).title(title(&activity.conversation))),
        selected,
    );
}

fn explanation(request: Option<&Request>) -> Paragraph<'static> {
    let span = |(ink, text): (Ink, String)| match ink {
        Ink::Plain => Span::raw(text),
        Ink::Label => text.bold(),
        Ink::Removed => text.red().bold(),
        Ink::Added => text.green().bold(),
    };
    let lines: Vec<Line> = match request.and_then(|request| request.why.as_ref()) {
        Some(why) => why.lines().into_iter().map(|line| line.into_iter().map(span).collect()).collect(),
        None => vec!["This request did not miss the cache.".into()],
    };
    Paragraph::new(lines).wrap(Wrap { trim: false }).block(Block::new().borders(Borders::TOP).title(" why "))
}
