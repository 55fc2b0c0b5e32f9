// Markdown as models write it. It builds nodes and never parses HTML, so a reply stays text. An image is shown as a link.

function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children) made.append(child);
  return made;
}

// No span may hold its own opener, which keeps the search linear.
const SPAN = new RegExp([
  /\\(?<escaped>[\\`*_~|[\]#])/,
  /`(?<code>[^`\n]+)`/,
  /!?\[(?<label>[^[\]\n]+)\]\((?<url>https?:\/\/(?:[^\s()[\]]|\([^\s()[\]]*\))+)\)/,
  /\*\*(?!\s)(?<strong>(?:[^*\n]|\*[^*\n]+\*)+?)(?<!\s)\*\*/,
  /~~(?<del>[^~\n]+)~~/,
  /(?<![\w*])\*(?!\s)(?<em>[^*\n]+)(?<!\s)\*/,
  /(?<!\w)_(?!\s)(?<under>[^_\n]+)(?<!\s)_(?!\w)/,
].map((part) => part.source).join("|"), "g");

function spanOf({ escaped, code, label, url, strong, del, em, under }) {
  if (escaped) return escaped;
  if (code) return element("code", [code]);
  if (url) return element("a", [label], { href: url, title: url, target: "_blank", rel: "noopener noreferrer" });
  return element(strong ? "strong" : del ? "del" : "em", spans(strong ?? del ?? em ?? under));
}

function spans(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(SPAN)) {
    nodes.push(text.slice(done, match.index), spanOf(match.groups));
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

const FENCE = /^( *)(`{3,}|~{3,})[^`]*$/;
const HEADING = /^(#{1,6}) (.*)/;
const RULE = /^ {0,3}([-*_])( ?\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;
const DEEPEST = 12;

const indentOf = (line) => line.search(/\S|$/);
const cellsOf = (line) => line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
const isTable = (lines, at) =>
  lines[at].includes("|") && lines[at + 1]?.includes("|") && cellsOf(lines[at + 1]).every((cell) => /^:?-+:?$/.test(cell));

function blocks(lines, depth) {
  const nodes = [];
  let at = 0;
  const takeWhile = (goesOn) => {
    const first = at;
    while (at < lines.length && goesOn(lines[at])) at++;
    return lines.slice(first, at);
  };
  const list = (first) => {
    const made = first[2] ? element("ol", [], { start: Number(first[2]) }) : element("ul");
    for (let item = first; item && !item[2] === !first[2]; item = lines[at]?.match(ITEM)) {
      const opening = lines[at++].slice(item[0].length);
      const rest = takeWhile((line) => !line.trim() || indentOf(line) > item[1].length);
      const inside = rest.map((line) => line.slice(Math.min(indentOf(line), item[0].length)));
      made.append(element("li", blocks([opening, ...inside], depth + 1)));
    }
    return made;
  };
  while (at < lines.length) {
    const line = lines[at];
    let match;
    if (!line.trim()) {
      at++;
    } else if ((match = line.match(FENCE))) {
      at++;
      const code = takeWhile((next) => !next.trim().startsWith(match[2]));
      at++;
      const text = code.map((next) => next.slice(Math.min(indentOf(next), match[1].length))).join("\n");
      nodes.push(element("pre", [element("code", [text])]));
    } else if ((match = line.match(HEADING))) {
      at++;
      nodes.push(element(`h${match[1].length}`, spans(match[2])));
    } else if (RULE.test(line)) {
      at++;
      nodes.push(element("hr"));
    } else if (depth < DEEPEST && QUOTE.test(line)) {
      const quoted = takeWhile((next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
      nodes.push(element("blockquote", blocks(quoted, depth + 1)));
    } else if (depth < DEEPEST && (match = line.match(ITEM))) {
      nodes.push(list(match));
    } else if (isTable(lines, at)) {
      const [head, , ...rows] = takeWhile((next) => next.includes("|"));
      const row = (text, tag) => element("tr", cellsOf(text).map((cell) => element(tag, spans(cell))));
      nodes.push(element("table", [row(head, "th"), ...rows.map((text) => row(text, "td"))]));
    } else {
      at++;
      const opensBlock = (next) => [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(next));
      const rest = takeWhile((next) => next.trim() && !opensBlock(next) && !isTable(lines, at));
      nodes.push(element("p", spans([line, ...rest].join("\n"))));
    }
  }
  return nodes;
}

const markdown = (text) => element("div", blocks(text.split(/\r?\n/), 0), { className: "answer" });
