import { inspect } from "node:util";

/** The longest lease or wait that a node takes: 10 years. */
export const LONGEST = 3653 * 24 * 3600 * 1000;

/** Throws for a value that is not what was expected. */
export type Check = (value: unknown, what: string) => void;

/** Shows a wrong value. An object is only named, since it may hold a password. */
export function show(value: unknown): string {
  return inspect(value, { depth: -1, maxStringLength: 40 });
}

export function is(expected: string, test: (value: unknown) => boolean): Check {
  return (value, what) => {
    if (!test(value)) throw new TypeError(`${what} is ${show(value)}: expected ${expected}`);
  };
}

function isNumber(expected: string, test: (value: number) => boolean): Check {
  return (value, what) => {
    is(expected, () => typeof value === "number")(value, what);
    if (!test(value as number)) throw new RangeError(`${what} is ${show(value)}: expected ${expected}`);
  };
}

export function isMillis(least: number, most: number): Check {
  const range = most === Infinity ? `${least} or more` : `from ${least} to 10 years`;
  return isNumber(`a number of milliseconds, ${range}`, (value) => value >= least && value <= most);
}

export const isCount = isNumber("a whole number, 1 or more", (value) => Number.isSafeInteger(value) && value >= 1);
export const isBoolean = is("true or false", (value) => typeof value === "boolean");
export const isString = is("a string", (value) => typeof value === "string");
export const isName = is("a string that is not empty", (value) => typeof value === "string" && value !== "");
export const isSignal = is("an AbortSignal", (value) => value instanceof AbortSignal);
export const isFunction = is("a function", (value) => typeof value === "function");

export function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Checks each option by its rule. One that is undefined counts as left out. */
export function checkOptions<T extends object>(options: T, rules: Record<keyof T, Check>): void {
  const names = Object.keys(rules).join(", ");
  if (!isObject(options) || options instanceof AbortSignal) {
    throw new TypeError(`the options are of the wrong type: expected an object with any of ${names}`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, name)) throw new TypeError(`there is no option ${show(name)}: expected any of ${names}`);
    if (value !== undefined) rules[name as keyof T](value, name);
  }
}
