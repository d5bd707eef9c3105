// Replaces the theme's search worker. hooks.py puts that worker's code before this, as WORKER_CODE.
// A page opened from disk may not start a worker from a file, but it may from a blob.
window.Worker = class extends Worker {
  constructor() {
    super(URL.createObjectURL(new Blob([WORKER_CODE], { type: "text/javascript" })));
  }

  // In a query, a leading dash means "without this word", so no option could be found.
  postMessage(message) {
    const isQuery = typeof message.data === "string";
    super.postMessage(isQuery ? { ...message, data: message.data.replace(/(^|\s)-+/g, "$1") } : message);
  }
};
