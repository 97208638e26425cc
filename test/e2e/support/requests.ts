/** The far end of remote.ts. It takes one request a line, and answers each with one line. */
export function answerRequests(requests) {
  globalThis.answer = async (line) => {
    const [name, argument] = JSON.parse(line);
    try {
      console.log(JSON.stringify({ value: await requests[name](argument) }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.message }));
    }
  };
}
