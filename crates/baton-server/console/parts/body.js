// A message's body as text, JSON or hex.

/** @param {Message} message @returns {Uint8Array<ArrayBuffer>} */
export function bytesOf(message) {
  if (message.body_encoding !== "base64") return new TextEncoder().encode(textOf(message));
  return Uint8Array.from(atob(message.body), (it) => it.charCodeAt(0));
}

/** @param {Message} message @returns {string} */
export function textOf(message) {
  if (message.body_encoding === "base64") return new TextDecoder().decode(bytesOf(message));
  return message.body_encoding === "json" ? JSON.stringify(message.body) : (message.body ?? "");
}

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Only white space changes: to parse and print would round long numbers. @param {string} json */
export function indented(json) {
  /** @type {string[]} */
  const parts = [];
  let [depth, isInString] = [0, false];
  const newLine = () => `\n${"  ".repeat(Math.min(depth, 40))}`;
  for (let at = 0; at < json.length; at++) {
    const letter = json[at];
    if (isInString) {
      parts.push(letter === "\\" ? letter + json[++at] : letter);
      isInString = letter !== '"';
    } else if (letter === "{" || letter === "[") {
      depth++;
      parts.push(letter, newLine());
    } else if (letter === "}" || letter === "]") {
      depth--;
      const isEmpty = parts[parts.length - 1].trim() === "";
      if (isEmpty) parts.pop();
      parts.push(isEmpty ? letter : newLine() + letter);
    } else if (letter.trim()) {
      parts.push(letter === "," ? letter + newLine() : letter === ":" ? ": " : letter);
      isInString = letter === '"';
    }
  }
  return parts.join("");
}

/** @param {Uint8Array} bytes */
export function hexOf(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
}

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  return Array.from({ length: Math.ceil(bytes.length / 16) }, (_, row) => {
    const some = bytes.subarray(row * 16, row * 16 + 16);
    const letters = String.fromCharCode(
      ...some.map((byte) => (byte >= 32 && byte < 127 ? byte : 46)),
    );
    return `${(row * 16).toString(16).padStart(8, "0")}  ${hexOf(some).padEnd(47)}  ${letters}`;
  }).join("\n");
}
