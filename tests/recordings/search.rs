//! Real replies of hosted search give their answer, their sources and their fee.

use std::collections::HashSet;

use sidewire_core::dialect::Api;
use sidewire_core::dialect::reply::Reply;
use sidewire_core::dialect::responses::search;

use crate::data::streams;

#[test]
#[ignore = "needs SIDEWIRE_RECORDINGS"]
fn recorded_searches_give_every_cited_page_once() {
    let streams = streams();
    let mut cited_counts = Vec::new();
    for name in ["openai-web-search-tool", "openai_responses_model_web_search_tool_stream"] {
        let (events, mut reply) = (streams[name][0].events(), Reply::new(Api::Responses));
        events.iter().for_each(|event| drop(reply.event(&event.to_string().into())));
        let said: String = events
            .iter()
            .filter(|it| it["type"] == "response.output_text.delta")
            .filter_map(|it| it["delta"].as_str())
            .collect();
        assert!(search::has_searched(&reply) && !said.is_empty() && reply.text() == said);
        assert_eq!(reply.progress.usage.as_ref().unwrap().searches, search::searches(&reply));

        let sources = search::sources(&reply);
        assert_eq!(sources.iter().map(|source| &source.url).collect::<HashSet<_>>().len(), sources.len());
        for url in events.iter().filter_map(|event| event["annotation"]["url"].as_str()) {
            assert!(
                sources.iter().any(|own| own.cited && own.title.is_some() && url.starts_with(&own.url)),
                "{url}"
            );
        }
        cited_counts.push(sources.iter().filter(|source| source.cited).count());
    }
    assert_eq!(cited_counts[0], 7);
}
