//! The time that a report covers, and the periods into which its chart divides that.

use anyhow::Context;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};
use sidewire_core::settings::Period;

/// Fewer would be slabs.
const FEWEST_BARS: usize = 12;

/// The start and the end of what `text` names. `None` is no limit.
pub fn bounds(text: &str, now: Timestamp, zone: &TimeZone) -> anyhow::Result<[Option<Timestamp>; 2]> {
    let plain = text.trim().to_lowercase();
    if let Ok(Period(length)) = Period::try_from(plain.clone()) {
        return Ok([length.and_then(|length| now.checked_sub(length).ok()); 2]);
    }
    let today = zone.to_datetime(now).date();
    let (first, length) = match &*plain {
        "today" => (Some(today), Unit::Day),
        "yesterday" => (today.yesterday().ok(), Unit::Day),
        "week" => (Some(today), Unit::Week),
        "month" => (Some(today), Unit::Month),
        // A date would be read from the start of a timestamp too.
        _ => (plain.parse().ok().filter(|_| !plain.contains(['t', ' '])), Unit::Day),
    };
    let days = || {
        let first = length.first_day(first?)?;
        Some([midnight(first, zone), midnight(first.checked_add(length.span()).ok()?, zone)])
    };
    let local = || zone.to_timestamp(plain.parse::<DateTime>().ok()?).ok();
    days().or_else(|| Some([Some(plain.parse().ok().or_else(local)?); 2])).with_context(|| {
        format!("{text:?} is no time; write it like 7d, 12h, today, yesterday, week, month, 2026-12-01 or 2026-12-01T09:00:00Z")
    })
}

fn midnight(date: Date, zone: &TimeZone) -> Option<Timestamp> {
    zone.to_timestamp(date.into()).ok()
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Minutes(i64),
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    /// With the most bars that each is used for.
    const ALL: [(Self, i64); 11] = [
        (Self::Minutes(1), 30),
        (Self::Minutes(2), 45),
        (Self::Minutes(5), 60),
        (Self::Minutes(15), 60),
        (Self::Minutes(60), 60),
        (Self::Minutes(180), 60),
        (Self::Minutes(360), 56),
        (Self::Day, 70),
        (Self::Week, 80),
        (Self::Month, 96),
        (Self::Year, i64::MAX),
    ];

    fn minutes(self) -> i64 {
        match self {
            Self::Minutes(minutes) => minutes,
            Self::Day => 1440,
            Self::Week => 7 * 1440,
            Self::Month => 30 * 1440,
            Self::Year => 365 * 1440,
        }
    }

    fn span(self) -> Span {
        match self {
            Self::Minutes(minutes) => Span::new().minutes(minutes),
            Self::Day => Span::new().days(1),
            Self::Week => Span::new().weeks(1),
            Self::Month => Span::new().months(1),
            Self::Year => Span::new().years(1),
        }
    }

    /// Of the period that has `date`. Weeks begin on Monday.
    fn first_day(self, date: Date) -> Option<Date> {
        match self {
            Self::Minutes(_) | Self::Day => Some(date),
            Self::Week => date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())).ok(),
            Self::Month => Some(date.first_of_month()),
            Self::Year => Some(date.first_of_year()),
        }
    }
}

pub struct Periods {
    /// Rising, and without gaps.
    pub starts: Vec<Timestamp>,
    unit: Unit,
    zone: TimeZone,
}

impl Periods {
    pub fn covering([first, last]: [Timestamp; 2], zone: &TimeZone) -> Option<Self> {
        let minutes = last.duration_since(first).as_mins();
        let (unit, _) = Unit::ALL.into_iter().find(|(unit, most)| minutes / unit.minutes() < *most)?;
        let day = unit.first_day(zone.to_datetime(first).date())?;
        let start = |at: i64| match unit {
            // A change of the clocks must not make an hour repeat or vanish.
            Unit::Minutes(minutes) => {
                midnight(day, zone)?.checked_add(SignedDuration::from_mins(minutes * at)).ok()
            }
            _ => midnight(day.checked_add(unit.span().checked_mul(at).ok()?).ok()?, zone),
        };
        let before = (1..).take_while(|&at| start(at).is_some_and(|start| start <= first)).count() as i64;
        let starts = (before..).map_while(start).enumerate();
        let starts =
            starts.take_while(|(at, start)| *start <= last || *at < FEWEST_BARS).map(|(_, start)| start);
        Some(Self { starts: starts.collect(), unit, zone: zone.clone() })
    }

    /// `5 minutes`, `day`
    pub fn length(&self) -> String {
        match self.unit {
            Unit::Minutes(1) => "minute".into(),
            Unit::Minutes(60) => "hour".into(),
            Unit::Minutes(minutes @ ..60) => format!("{minutes} minutes"),
            Unit::Minutes(minutes) => format!("{} hours", minutes / 60),
            Unit::Day => "day".into(),
            Unit::Week => "week".into(),
            Unit::Month => "month".into(),
            Unit::Year => "year".into(),
        }
    }

    /// A period's start in full, and as an axis has room for.
    pub fn labels(&self, at: usize) -> [String; 2] {
        let formats = match self.unit {
            Unit::Minutes(..60) => ["%a %F %H:%M", "%H:%M"],
            Unit::Minutes(_) => ["%a %F %H:%M", "%a %H:%M"],
            Unit::Day => ["%a %F", "%b %-d"],
            Unit::Week => ["Week of %F", "%b %-d"],
            Unit::Month => ["%B %Y", "%b %Y"],
            Unit::Year => ["%Y", "%Y"],
        };
        formats.map(|format| self.zone.to_datetime(self.starts[at]).strftime(format).to_string())
    }
}
