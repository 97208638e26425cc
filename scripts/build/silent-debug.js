// Takes the place of the package `debug`. With DEBUG=* in the environment, as for some other program, the libraries
// would print what they send, and so the passwords of Redis and of an HTTP proxy.
export default function createDebug() {
  return () => {};
}
