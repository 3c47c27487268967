// The data source of `irisure review`. Paths are relative, so that they include the token.

async function request(path, body) {
  const options = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Run irisure review again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const requestJson = async (path, body) => (await request(path, body)).json();

async function requestAnnotations(path, body) {
  return new Map(Object.entries(await requestJson(path, body)).map(([row, annotation]) => [Number(row), annotation]));
}

export function createServerBackend() {
  const channel = new BroadcastChannel(location.pathname);
  async function save(path, body) {
    const annotations = await requestAnnotations(path, body);
    channel.postMessage(annotations);
    return annotations;
  }
  return {
    isReport: false,
    loadRun: () => requestJson("run"),
    loadCatalog: async () => (await request("catalog")).arrayBuffer(),
    loadSuggestions: () => requestJson("suggestions"),
    loadAnnotations: () => requestAnnotations("annotations"),
    hasImage: () => true,
    loadThumbnail: (row) => requestJson(`rows/${row}/thumbnail`),
    loadDetails: (row) => requestJson(`rows/${row}/details`),
    loadImage: async (row) => URL.createObjectURL(await (await request(`rows/${row}/image`)).blob()),
    saveLabels: (labels) => save("labels", { labels }),
    selectCorrection: (row, id) => save(`rows/${row}/correction`, { correction_id: id }),
    saveShapes: (row, values) => save(`rows/${row}/shapes`, { values }),
    segmentAt: (row, { x, y }) => save(`rows/${row}/click`, { x, y }),
    watchAnnotations(listener) {
      channel.addEventListener("message", (event) => listener(event.data));
    },
  };
}
