//! What a request leaves in the cache, by model.

use sidewire_core::model::cacheable;
use sidewire_core::usage::Tokens;

#[test]
fn the_cacheable_prefix_follows_each_models_regime() {
    for (model, input, cache_read, cache_write, expected) in [
        ("claude-opus-5-5", 7, 1000, 200, 1200),
        ("anthropic/claude-haiku-4.5", 3000, 0, 0, 0),
        ("gpt-6.2-sol", 8, 4012, 0, 4012),
        ("gpt-5.10", 5000, 0, 0, 0),
        ("openai/gpt-5.5", 5000, 0, 0, 4096),
        ("gpt-5.5", 100, 4224, 0, 4224),
        ("gpt-4o", 1023, 0, 0, 0),
        ("gpt-5-mini", 1200, 0, 0, 1152),
        ("deepseek-v4-pro", 130, 0, 0, 128),
        ("gpt-oss-120b", 300, 33, 0, 333),
        ("unheard-of", 5, 10, 20, 30),
    ] {
        let tokens = Tokens { input, cache_read, cache_write, output: 99, ..Tokens::default() };
        assert_eq!(cacheable(model, tokens), expected, "{model}");
    }
}
