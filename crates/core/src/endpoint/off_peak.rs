//! When DeepSeek charges half.

use jiff::Timestamp;
use jiff::civil::{Date, Weekday, date};
use jiff::tz::TimeZone;

/// China's public holidays that fall on the same dates every year, as month and day.
const FIXED: [(i8, i8); 6] = [(1, 1), (5, 1), (5, 2), (10, 1), (10, 2), (10, 3)];

/// The others, as first and last day: for 2026 as announced, and for 2027 the statutory ones.
const MOVING: [(Date, Date); 11] = [
    (date(2026, 1, 1), date(2026, 1, 3)),
    (date(2026, 2, 15), date(2026, 2, 23)),
    (date(2026, 4, 4), date(2026, 4, 6)),
    (date(2026, 5, 1), date(2026, 5, 5)),
    (date(2026, 6, 19), date(2026, 6, 21)),
    (date(2026, 9, 25), date(2026, 9, 27)),
    (date(2026, 10, 1), date(2026, 10, 7)),
    (date(2027, 2, 5), date(2027, 2, 8)),
    (date(2027, 4, 5), date(2027, 4, 5)),
    (date(2027, 6, 9), date(2027, 6, 9)),
    (date(2027, 9, 15), date(2027, 9, 15)),
];

/// In the peak hours the date in China is that of UTC.
pub(super) fn deepseek(time: Timestamp) -> f64 {
    let time = TimeZone::UTC.to_datetime(time);
    let is_day_off = matches!(time.weekday(), Weekday::Saturday | Weekday::Sunday)
        || FIXED.contains(&(time.month(), time.day()))
        || MOVING.iter().any(|(first, last)| (first..=last).contains(&&time.date()));
    if matches!(time.hour(), 1..4 | 6..10) && !is_day_off { 1.0 } else { 0.5 }
}
