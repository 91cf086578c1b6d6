import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Chip, Completion } from "../shared/messages.js";
import { wordToComplete } from "../shared/words.js";
import { CompletionList, useCompletions } from "./completions.js";
import { useDraft } from "./draft.js";
import { listen, post, run } from "./host.js";
import { IMAGE_TYPES } from "./images.js";
import { Icon } from "./text.js";

interface Props {
  chips: Chip[];
  isBusy: boolean;
  earlierPrompts: () => string[];
  onSend: () => void;
}

export function Composer({ chips, isBusy, earlierPrompts, onSend }: Props) {
  const draft = useDraft(earlierPrompts);
  const box = useRef<HTMLTextAreaElement>(null);
  const filePicker = useRef<HTMLInputElement>(null);
  const [word, setWord] = useState<string>();
  const completing = useCompletions(word);
  const option = completing.options[completing.active];
  const isEmpty = !draft.text.trim() && draft.images.length === 0;

  useEffect(() => {
    if (document.hasFocus()) box.current?.focus();
    return listen((message) => message.type === "focus" && box.current?.focus());
  }, []);

  const readBox = ({ value, selectionStart }: HTMLTextAreaElement) => {
    draft.edit(value);
    setWord(wordToComplete(value, selectionStart));
  };

  const complete = ({ text }: Completion) => {
    if (!box.current || !word) return;
    const end = box.current.selectionStart;
    box.current.setRangeText(text.endsWith("/") ? text : `${text} `, end - word.length, end, "end");
    readBox(box.current);
  };

  const send = (delivery: "queue" | "steer") => {
    if (isEmpty) return;
    post({ type: "send", draft: draft.take(), chips: chips.map(({ id }) => id), delivery });
    setWord(undefined);
    onSend();
    box.current?.focus();
  };

  /** Says whether the key was one of the list of completions. */
  const pressInList = ({ key, shiftKey }: KeyboardEvent, option: Completion): boolean => {
    const isChoice = key === "Tab" || (key === "Enter" && option.text !== word);
    if (isChoice && !shiftKey) complete(option);
    else if (key === "ArrowDown" || key === "ArrowUp") completing.move(key === "ArrowUp" ? -1 : 1);
    else if (key === "Escape") completing.close();
    else return false;
    return true;
  };

  /** Says whether the key was one of the composer's own. */
  const press = ({ key, shiftKey, altKey }: KeyboardEvent, box: HTMLTextAreaElement): boolean => {
    if (/^(Arrow(Left|Right)|Home|End)$/.test(key)) setWord(undefined);
    if (shiftKey) return false;
    if (key === "ArrowUp") return isAtEdge(box, "start") && draft.step(1);
    if (key === "ArrowDown") return isAtEdge(box, "end") && draft.step(-1);
    if (key === "Enter") send(altKey ? "steer" : "queue");
    else if (key === "Escape" && isBusy) run("cancel");
    else return false;
    return true;
  };

  return (
    <div class="composer">
      <CompletionList completing={completing} onChoose={complete} />
      <ul class="chips" aria-label="Goes along with the prompt">
        {chips.map(({ id, kind, label, path }) => (
          <Removable
            key={id}
            label={label}
            title={path}
            onRemove={() => post({ type: "removeChip", id })}
          >
            <Icon name={kind} />
          </Removable>
        ))}
        {draft.images.map((image) => (
          <Removable
            label={image.name}
            title={image.name}
            onRemove={() => draft.removeImage(image)}
          >
            <img alt="" src={`data:${image.mediaType};base64,${image.data}`} />
          </Removable>
        ))}
      </ul>
      {draft.problem && (
        <p class="note error" role="alert">
          {draft.problem}
        </p>
      )}
      <div class="row">
        <textarea
          ref={box}
          aria-label="Prompt"
          aria-description="Enter sends, Shift+Enter starts a line, Alt+Enter steers, Escape cancels"
          aria-autocomplete="list"
          aria-controls={option && "completions"}
          aria-activedescendant={option && `completion-${completing.active}`}
          placeholder={isBusy ? "Enter queues, Alt+Enter steers" : "Ask, with @files or /commands"}
          value={draft.text}
          onInput={(event) => readBox(event.currentTarget)}
          onPointerDown={() => setWord(undefined)}
          onBlur={() => setWord(undefined)}
          onKeyDown={(event) => {
            if (event.isComposing) return;
            if ((option && pressInList(event, option)) || press(event, event.currentTarget)) {
              event.preventDefault();
              event.stopPropagation();
            }
          }}
          onPaste={(event) => {
            // A spreadsheet puts a picture of the cells beside their text.
            const { files, types } = event.clipboardData ?? {};
            if (files && !types?.includes("text/plain")) draft.addImages(files);
          }}
        />
        <input
          ref={filePicker}
          type="file"
          hidden
          multiple
          accept={IMAGE_TYPES.join()}
          onChange={({ currentTarget }) => {
            draft.addImages(currentTarget.files ?? []);
            currentTarget.value = "";
          }}
        />
        <Action
          label="Attach an image"
          icon="file-media"
          onClick={() => filePicker.current?.click()}
        />
        {isBusy && !isEmpty && (
          <Action label="Steer" icon="debug-step-into" onClick={() => send("steer")} />
        )}
        {(!isBusy || !isEmpty) && (
          <Action label={isBusy ? "Queue" : "Send"} icon="send" onClick={() => send("queue")} />
        )}
        {isBusy && <Action label="Cancel" icon="debug-stop" onClick={() => run("cancel")} />}
      </div>
    </div>
  );
}

/** The arrows recall prompts only where they could not move the cursor to another line. */
function isAtEdge(box: HTMLTextAreaElement, edge: "start" | "end"): boolean {
  const isOneLine = box.scrollHeight < 2 * parseFloat(getComputedStyle(box).lineHeight);
  return isOneLine || box.selectionStart === (edge === "start" ? 0 : box.value.length);
}

function Action({ label, icon, onClick }: { label: string; icon: string; onClick: () => void }) {
  return (
    <button class="icon" aria-label={label} title={label} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

function Removable(props: {
  label: string;
  title: string;
  onRemove: () => void;
  children: ComponentChildren;
}) {
  return (
    <li title={props.title}>
      {props.children}
      <span class="summary">{props.label}</span>
      <Action label={`Remove ${props.label}`} icon="close" onClick={props.onRemove} />
    </li>
  );
}
