import type { CallToolResult } from "@modelcontextprotocol/client";
import type { ToolResult } from "../../../src/core/messages.js";
import { plural } from "../../../src/core/text.js";

type Part = CallToolResult["content"][number];

export function toolResult({ content = [], structuredContent, isError }: CallToolResult): ToolResult {
  const lines = content.map(describe);
  const hasText = content.some((part) => part.type === "text" && part.text !== "");
  if (!hasText && structuredContent !== undefined) lines.push(JSON.stringify(structuredContent));
  const text = (hasText ? lines : lines.filter(Boolean)).join("\n");
  return isError ? { text, error: true } : { text };
}

function describe(part: Part): string {
  switch (part.type) {
    case "text":
      return part.text;
    case "image":
    case "audio":
      return `[${part.type}: ${part.mimeType}, ${size(part.data)}]`;
    case "resource_link":
      return `[resource link: ${part.name}, ${part.uri}]`;
    case "resource": {
      const { resource } = part;
      if ("text" in resource) return `[resource: ${resource.uri}]\n${resource.text}`;
      return `[resource: ${resource.uri}, ${resource.mimeType ?? "binary"}, ${size(resource.blob)}]`;
    }
  }
}

function size(base64: string): string {
  return plural(Buffer.byteLength(base64, "base64"), "byte");
}
