//! What differs between Claude models, read from the model's name.

use crate::options::Options;

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Opus,
    Sonnet,
    Haiku,
    Fable,
    Unknown,
}

#[derive(Clone, Copy)]
pub(crate) struct Claude {
    family: Family,
    version: (u32, u32),
}

impl Claude {
    pub fn named(model: &str) -> Self {
        let families = [
            ("opus", Family::Opus),
            ("sonnet", Family::Sonnet),
            ("haiku", Family::Haiku),
            ("fable", Family::Fable),
            ("mythos", Family::Fable),
        ];
        let family = families.into_iter().find(|(name, _)| model.contains(name));
        // Longer numbers are dates.
        let mut numbers =
            model.split(['-', '.']).filter(|word| word.len() <= 2).filter_map(|word| word.parse().ok());
        Self {
            family: family.map_or(Family::Unknown, |(_, family)| family),
            version: (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)),
        }
    }

    pub fn since(self, major: u32, minor: u32) -> bool {
        self.family != Family::Unknown && self.version >= (major, minor)
    }

    /// The shortest prefix that is cached, in tokens.
    pub fn minimum_prefix(self) -> u64 {
        match (self.family, self.version) {
            (Family::Fable, _) | (Family::Opus, (5.., _)) => 512,
            _ if self.since(5, 5) => 512,
            (Family::Opus, (4, 7)) => 2048,
            (Family::Opus, (4, 5 | 6)) | (Family::Haiku, _) => 4096,
            _ => 1024,
        }
    }

    pub fn takes_system_messages(self) -> bool {
        match self.family {
            Family::Opus => self.since(4, 8),
            Family::Sonnet | Family::Haiku => self.since(5, 5),
            Family::Fable | Family::Unknown => true,
        }
    }

    pub fn strips_earlier_thinking(self, options: &Options) -> bool {
        match self.family {
            Family::Opus => !self.since(4, 5),
            Family::Sonnet => !self.since(4, 6),
            Family::Haiku => !self.since(5, 5) || options.haiku_strips_thinking,
            Family::Fable | Family::Unknown => false,
        }
    }

    pub fn binds_thinking_to_prefix(self) -> bool {
        match self.family {
            Family::Fable => self.since(5, 1),
            Family::Opus | Family::Sonnet => self.since(5, 5),
            Family::Haiku | Family::Unknown => self.since(5, 6),
        }
    }

    pub fn refuses_forced_tools(self) -> bool {
        self.family == Family::Fable && self.since(5, 1)
    }
}
