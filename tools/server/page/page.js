// The conversation, which lives only in this tab. So does the API key.

const byId = (id) => document.getElementById(id);
let transcript = [];
let images = []; // As data: URLs, for the next message.
let running = null; // The AbortController of the reply in progress.

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

async function ask(route, body, signal) {
  const key = byId("key").value.trim();
  if (/[^!-~]/.test(key)) throw new Error("An API key has no space, and only ASCII characters.");
  const response = await fetch(route, {
    method: body ? "POST" : "GET",
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body: body && JSON.stringify(body),
    signal,
  }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer. Is it still running?");
  });
  byId("key-form").hidden = response.status !== 401;
  if (response.ok) return response;
  if (response.status === 401) throw new Error(key ? "That API key is wrong." : "Enter the server's API key above.");
  const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  const advice = error.code === "context_length_exceeded" ? ". New chat starts again with an empty context." : "";
  throw new Error((error.message ?? error).replace(/^messages\[\d+\]\.content\[(\d+)\]/, (_, index) => `Image ${Number(index) + 1}`) + advice);
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read();
    if (done) throw new Error("The connection ended before the reply did.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const chunk = JSON.parse(line.slice(6));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}

async function describeModel() {
  const { capabilities } = await (await ask("api/show", { model: byId("model").value })).json();
  byId("attach").hidden = !capabilities.includes("vision");
  byId("think-label").hidden = !capabilities.includes("thinking");
  showError(capabilities.includes("completion") ? "" : "This model is an encoder, and cannot chat.");
}

async function listModels() {
  const { data } = await (await ask("v1/models")).json();
  byId("model").replaceChildren(...data.map(({ id }) => element("option", [id], { value: id })));
  await describeModel();
}

function showImages() {
  const button = (src, index) =>
    element("button", [element("img", [], { src, alt: `Remove image ${index + 1}` })], {
      type: "button",
      title: "Remove",
      onclick: () => (images.splice(index, 1), showImages()),
    });
  byId("attached").replaceChildren(...images.map(button));
}

async function attach(files) {
  if (byId("attach").hidden) throw new Error("This model takes no images.");
  for (const file of files) {
    const reader = new FileReader();
    await new Promise((resolve, reject) => {
      Object.assign(reader, { onload: resolve, onerror: () => reject(new Error(`${file.name} cannot be read.`)) });
      reader.readAsDataURL(file);
    });
    images.push(reader.result);
  }
  showImages();
}

// Shows a reply as it grows, at most once a frame.
class ReplyView {
  message = { role: "assistant", content: "", reasoning_content: "" };
  thought = element("div");
  details = element("details", [element("summary", ["Thinking"]), this.thought], { hidden: true, open: true });
  answer = markdown("");
  speed = element("div", ["Reading the prompt…"], { className: "speed" });
  node = element("article", [this.details, this.answer, this.speed], { className: "assistant" });
  started = performance.now();

  add({ content, reasoning_content }) {
    if (content && !this.message.content) this.details.open = false;
    this.message.content += content ?? "";
    this.message.reasoning_content += reasoning_content ?? "";
    if (!this.first) this.speed.textContent = "";
    this.first ??= performance.now();
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  draw(note) {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const turns = byId("turns");
    const follows = turns.scrollHeight - turns.scrollTop - turns.clientHeight < 60;
    this.thought.textContent = this.message.reasoning_content;
    this.details.hidden = !this.message.reasoning_content;
    this.answer.replaceWith((this.answer = markdown(this.message.content)));
    if (note) this.speed.textContent = note;
    if (follows) turns.scrollTop = turns.scrollHeight;
  }

  speedText({ prompt_tokens, prompt_tokens_details, completion_tokens }) {
    const seconds = (performance.now() - this.first) / 1000;
    const rate = completion_tokens > 1 && seconds > 0 ? ` at ${((completion_tokens - 1) / seconds).toFixed(1)} tokens/s` : "";
    const wait = ((this.first - this.started) / 1000).toFixed(2);
    return `Reply: ${completion_tokens} tokens${rate} · Prompt: ${prompt_tokens} tokens (${prompt_tokens_details.cached_tokens} cached) in ${wait} s`;
  }
}

async function streamReply(messages, view, signal) {
  const body = { model: byId("model").value, messages, stream: true, stream_options: { include_usage: true } };
  if (!byId("think-label").hidden) body.enable_thinking = byId("think").checked;
  let limit = "";
  for await (const { choices, usage } of chunksOf(await ask("v1/chat/completions", body, signal))) {
    if (choices.length) view.add(choices[0].delta);
    if (choices[0]?.finish_reason === "length") limit = " · Cut at the length limit";
    if (usage) view.draw(view.speedText(usage) + limit);
  }
}

// A message that gets no reply goes back into the composer.
async function send() {
  const text = byId("message").value;
  if (!text.trim() && !images.length) return;
  const sent = images.splice(0);
  const parts = sent.map((url) => ({ type: "image_url", image_url: { url } }));
  const question = { role: "user", content: sent.length ? [...parts, { type: "text", text }] : text };
  const pictures = sent.map((src) => element("img", [], { src, alt: "An attached image" }));
  const shown = element("article", [...pictures, text], { className: "user" });
  const view = new ReplyView();
  const conversation = transcript;
  byId("message").value = "";
  showImages();
  showError("");
  byId("turns").append(shown, view.node);
  byId("turns").scrollTop = byId("turns").scrollHeight;
  byId("send").textContent = "Stop";
  running = new AbortController();
  try {
    await streamReply([...conversation, question], view, running.signal);
  } catch (error) {
    view.draw("Stopped");
    if (error.name !== "AbortError") showError(error.message);
  }
  running = null;
  byId("send").textContent = "Send";
  if (view.first) return void conversation.push(question, view.message);
  if (conversation !== transcript) return;
  shown.remove();
  view.node.remove();
  byId("message").value = [text, byId("message").value].filter(Boolean).join("\n");
  images.unshift(...sent);
  showImages();
}

const report = (work) => work.catch((error) => showError(error.message));

function takeFiles(event, files) {
  if (!files.length) return;
  event.preventDefault();
  report(attach([...files]));
}

byId("composer").onsubmit = (event) => (event.preventDefault(), running ? running.abort() : send());
byId("key-form").onsubmit = (event) => (event.preventDefault(), report(listModels()));
byId("model").onchange = () => report(describeModel());
byId("attach").onclick = () => byId("files").click();
byId("files").onchange = (event) => (takeFiles(event, event.target.files), (event.target.value = ""));
document.onpaste = (event) => void (event.clipboardData.types.includes("text/plain") || takeFiles(event, event.clipboardData.files));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => takeFiles(event, event.dataTransfer.files);
byId("message").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (!running) send();
};
byId("clear").onclick = () => {
  running?.abort();
  transcript = [];
  byId("turns").replaceChildren();
  showError("");
};
report(listModels());
