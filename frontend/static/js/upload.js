// The form that adds a dataset: upload progress, and a chosen folder sent as one tar.
const byId = (id) => document.getElementById(id);
const form = byId("upload");
const archive = form.elements.file;
const folder = byId("folder");
const BLOCK = 512;
const encode = (text) => new TextEncoder().encode(text);

function tarHeader(type, size) {
  const header = new Uint8Array(BLOCK);
  const fields = { 0: "entry", 100: "0000644", 124: size.toString(8).padStart(11, "0"), 148: " ".repeat(8), 156: type };
  for (const [at, text] of Object.entries({ ...fields, 257: "ustar\u000000" })) header.set(encode(text), Number(at));
  const checksum = header.reduce((sum, byte) => sum + byte);
  header.set(encode(`${checksum.toString(8).padStart(6, "0")}\0`), 148);
  return header;
}

// A pax record begins with its own length, those digits included.
function paxRecord(key, value) {
  const text = ` ${key}=${value}\n`;
  const rest = encode(text).length;
  return `${rest + String(rest + String(rest).length).length}${text}`;
}

// The parts only refer to the files, so nothing is read into memory.
function tar(files) {
  const padded = (content, size) => [content, new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK)];
  const parts = files.flatMap((file) => {
    const pax = encode(paxRecord("path", file.webkitRelativePath) + paxRecord("size", file.size));
    return [tarHeader("x", pax.length), ...padded(pax, pax.length), tarHeader("0", 0), ...padded(file, file.size)];
  });
  return new File([...parts, new Uint8Array(2 * BLOCK)], `${files[0].webkitRelativePath.split("/")[0]}.tar`);
}

function bytes(count) {
  const [unit, size] = count >= 1e9 ? ["GB", 1e9] : count >= 1e6 ? ["MB", 1e6] : ["kB", 1e3];
  return `${(count / size).toFixed(1)} ${unit}`;
}

function say(id, text) {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}

function setSending(sending) {
  byId("sending").hidden = byId("cancel").hidden = !sending;
  byId("add").disabled = sending;
  window.onbeforeunload = sending ? (event) => event.preventDefault() : null;
}

function refusalIn({ response, status }) {
  const causes = [...(response?.querySelectorAll("#refusal:not([hidden]), .errorlist") ?? [])];
  return causes.map((cause) => cause.textContent).join(" ") || `The server refused the upload (status ${status}).`;
}

function send(file) {
  const [content, request] = [new FormData(form), new XMLHttpRequest()];
  content.set("file", file);
  request.upload.onprogress = ({ loaded, total }) => {
    form.querySelector("progress").value = loaded / total;
    byId("sent").textContent = `${bytes(loaded)} of ${bytes(total)}`;
  };
  request.onload = () => {
    setSending(false);
    if (new URL(request.responseURL).pathname !== location.pathname) location.assign(request.responseURL);
    else say("refusal", refusalIn(request));
  };
  request.onerror = () => {
    setSending(false);
    say("refusal", "The upload broke off. The server may be out of reach or of disk space, or a file may be unreadable.");
  };
  request.onabort = () => setSending(false);
  byId("cancel").onclick = () => request.abort();
  request.open("POST", location.pathname);
  request.responseType = "document";
  request.send(content);
  setSending(true);
}

for (const [input, other] of [[archive, folder], [folder, archive]]) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    const size = bytes(files.reduce((sum, file) => sum + file.size, 0));
    const name = files[0]?.webkitRelativePath.split("/")[0] || files[0]?.name;
    other.value = "";
    say("refusal", "");
    say("chosen", name ? `${name}: ${input === folder ? `${files.length.toLocaleString("en")} files, ` : ""}${size}` : "");
  });
}

form.addEventListener("submit", (event) => {
  const file = folder.files.length ? tar([...folder.files]) : archive.files[0];
  if (!file) return;
  event.preventDefault();
  const limit = Number(form.dataset.maxBytes);
  say("refusal", file.size > limit ? `The dataset is too large: the limit is ${bytes(limit)} in an archive.` : "");
  if (file.size <= limit) send(file);
});

byId("folder-choice").hidden = false;
