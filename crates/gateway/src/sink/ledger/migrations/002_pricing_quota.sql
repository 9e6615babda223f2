ALTER TABLE requests ADD COLUMN session TEXT;
ALTER TABLE requests ADD COLUMN provider TEXT;
-- Null unless the reply names another.
ALTER TABLE requests ADD COLUMN requested_model TEXT;
ALTER TABLE requests ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE requests ADD COLUMN subscription TEXT;
-- JSON: the windows that the reply reported.
ALTER TABLE requests ADD COLUMN quota TEXT;
-- JSON: all that the price depends on. Null in rows of format 1.
ALTER TABLE requests ADD COLUMN billing TEXT;

-- Format 1 took OpenRouter's fee for the cost of a request with the user's own key.
UPDATE requests SET estimated = 1 WHERE cost_usd IS NOT NULL AND (NOT complete OR (route = 'openrouter' AND cost_usd = 0));
UPDATE requests SET subscription = 'ChatGPT' WHERE route = 'chatgpt';

CREATE INDEX requests_to_price ON requests (route, provider, model, requested_model)
WHERE (cost_usd IS NULL AND input IS NOT NULL) OR (lost_usd IS NULL AND miss_cause IS NOT NULL);

-- What a gateway starts with: each conversation's last turn in digests and counts, and each account's last quota.
CREATE TABLE latest (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (kind, key)
) STRICT;
