// Checks what the bridge sent against ACP's published schema.
// Each argument is a file NAME.out of its messages, beside NAME.in with the client's.

const fs = require("node:fs");
const Ajv = require("ajv/dist/2020");

const file = `${process.env.NODE_PATH}/@agentclientprotocol/sdk/schema/v1/schema.json`;
const schema = JSON.parse(fs.readFileSync(file));
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");

const messagesIn = (path) => fs.readFileSync(path, "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line));

// The schema of a whole message admits any extension, so each body is held to its method's own type.
function typeOf(method, isResult) {
  const fits = ([name, type]) => type["x-method"] === method && name.endsWith("Response") === isResult;
  return Object.entries(schema.$defs).find(fits)[0];
}

const counts = {};
for (const path of process.argv.slice(2)) {
  const requests = messagesIn(path.replace(/out$/, "in")).filter((message) => message.method);
  for (const message of messagesIn(path)) {
    const { id, method, params, result, error } = message;
    const asked = () => requests.find((request) => request.id === id).method;
    const type = error ? "Error" : method ? typeOf(method, false) : typeOf(asked(), true);
    if (!ajv.validate("acp", message) || !ajv.validate(`acp#/$defs/${type}`, error ?? params ?? result)) {
      throw new Error(`not a valid ${type}: ${JSON.stringify(message)}\n${ajv.errorsText()}`);
    }
    const kind = params?.update?.sessionUpdate ?? type;
    counts[kind] = (counts[kind] ?? 0) + 1;
  }
}
console.error("==> Valid by the schema:", counts);
