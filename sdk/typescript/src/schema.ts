import { CxagentError } from "./errors.js";

export type JsonSchema = Record<string, unknown>;

interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Checked<T> =
  { readonly value: T; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** A schema of zod 4.2 or later. This is the part of the Standard Schema interfaces that we use. */
export interface Schema<T> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Checked<T> | Promise<Checked<T>>;
    readonly jsonSchema: { readonly input: (options: { target: "draft-2020-12" }) => JsonSchema };
  };
}

function isStandard<T>(schema: Schema<T> | JsonSchema): schema is Schema<T> {
  return "~standard" in schema;
}

export function toJsonSchema(schema: Schema<unknown> | JsonSchema): JsonSchema {
  if (!isStandard(schema)) return schema;
  if (!("jsonSchema" in (schema["~standard"] as object))) {
    throw new CxagentError(
      'this schema can\'t give its JSON Schema; import it from "zod" 4.2 or later',
    );
  }
  const converted = { ...schema["~standard"].jsonSchema.input({ target: "draft-2020-12" }) };
  delete converted.$schema;
  return converted;
}

/** Gives the value as the schema makes it, or throws what is wrong. A plain JSON Schema checks nothing here. */
export async function parse<T>(
  schema: Schema<T> | JsonSchema,
  value: unknown,
  what: string,
): Promise<T> {
  if (!isStandard<T>(schema)) return value as T;
  const checked = await schema["~standard"].validate(value);
  if (!checked.issues) return checked.value;
  throw new CxagentError(`invalid ${what}: ${checked.issues.map(describe).join("; ")}`);
}

function describe({ path = [], message }: Issue): string {
  const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}
