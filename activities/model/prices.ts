import { createRequire } from "node:module";
import type * as GenaiPrices from "@pydantic/genai-prices";
import { cached, lazily } from "../../src/core/cached.js";
import { addUsd } from "../../src/core/usage.js";
import type { Price } from "../../src/settings/served.js";
import type { Tariff } from "./types.js";
import type { Tokens } from "./usage.js";

/** How to find a model in the price table. */
export interface PriceListing {
  name: string;
  /** Tried in order. After them, the name alone is matched. */
  sellers: GenaiPrices.PriceOptions[];
}

/** The table takes as long to load as many requests take to make, so it waits until something is asked of it. */
const loadTable = lazily(() => createRequire(import.meta.url)("@pydantic/genai-prices") as typeof GenaiPrices);

function costAt(price: Price, tokens: Tokens): number {
  const { input_tokens, output_tokens, cache_read_tokens: read, cache_write_tokens: written } = tokens;
  const cached = read * (price.cacheRead ?? price.input) + written * (price.cacheWrite ?? price.input);
  return ((input_tokens - read - written) * price.input + cached + output_tokens * price.output) / 1e6;
}

const lookUp = cached(({ name, sellers }: PriceListing) => {
  for (const options of [...sellers, {}]) {
    const found = loadTable().calcPrice({}, name, options);
    if (!found) continue;
    // The table checks all of a given provider's models again for each price.
    const provider = { ...found.provider, models: found.provider.models.filter((model) => model === found.model) };
    return { options: { provider }, contextWindow: found.model.context_window };
  }
  return null;
});

/** What the user has given wins over the table, since a server may give a model less room than its maker does. */
export function tariffOf(listing: PriceListing, price?: Price, contextWindow?: number): Tariff {
  return {
    given: price !== undefined,
    // Getters, because the first of them to be read loads the table.
    get priced() {
      return price !== undefined || lookUp(listing) !== null;
    },
    get contextWindow() {
      return contextWindow ?? lookUp(listing)?.contextWindow;
    },
    costOf({ input_tokens: input, output_tokens, cache_read_tokens, cache_write_tokens }) {
      // Some gateways leave cached tokens out of the input's count.
      const input_tokens = Math.max(input, cache_read_tokens + cache_write_tokens);
      // The table complains on the console of any other key.
      const tokens = { input_tokens, output_tokens, cache_read_tokens, cache_write_tokens };
      if (price) return addUsd(0, costAt(price, tokens));
      const entry = lookUp(listing);
      return addUsd(0, (entry && loadTable().calcPrice(tokens, listing.name, entry.options)?.total_price) ?? 0);
    },
  };
}
