"""The ``Project`` class. Each method does what the command of the same name does."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, TypeVar, cast

from sqlalchemy import URL

from partialab import formats, outputs
from partialab.errors import PartialabError, UsageError
from partialab.formats.inputs import Frame, Input, as_input
from partialab.formats.options import Reading
from partialab.labels.metrics import Scores
from partialab.labels.predictions import Predictions
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.search import Pattern
from partialab.labels.segmenter import check_rule
from partialab.labels.tags import TagSet
from partialab.labels.tokenizers import check_tokenizer, tokenizing
from partialab.model.settings import DEFAULT_ENCODER, INT8, MULTILINGUAL_ENCODER, encoder_for
from partialab.progress import SILENT, Progress
from partialab.project.annotators.label_studio import LabelStudio, has_tasks
from partialab.project.annotators.protocol import Annotator, Pulled, collect, open_annotator
from partialab.project.annotators.task_files import TaskFiles
from partialab.project.config import FILE_NAME, is_blank, read_config, write_config
from partialab.project.data import exports, label_types, removal
from partialab.project.data.finding import Found, find
from partialab.project.data.imports import Imported, ImportOptions, import_files
from partialab.project.data.quality import check_precision
from partialab.project.data.relabelling import Relabel, Relabelled, relabel
from partialab.project.loop.audit import Audited, audit
from partialab.project.loop.pricing import pricing
from partialab.project.loop.reasking import Criteria, Reasked, reask, send_mistakes
from partialab.project.loop.review import Review, find_problems, send_for_review
from partialab.project.loop.rounds import Round, RoundOptions, check_ready, run_round
from partialab.project.loop.selection import Selection, select
from partialab.project.loop.watcher import Watcher
from partialab.project.machines import catalogue
from partialab.project.machines.running import MachineRun, run_machines
from partialab.project.machines.scores import MachineList, machine_list
from partialab.project.models import evaluation, kept, mistakes, saved, training
from partialab.project.models.comparison import ModelComparison, compare
from partialab.project.models.learner import Learner
from partialab.project.models.options import TrainOptions, located, portable
from partialab.project.status import Status, note_unpulled, status
from partialab.project.workspace import Workspace
from partialab.sampling.costs import costs_named, parse_budget
from partialab.sampling.planning import Request
from partialab.screens.screen import SCREENS
from partialab.store.removal import PastImport, past_imports

if TYPE_CHECKING:
    from pandas import DataFrame, Series

    from partialab.model.tagger import Tagger
    from partialab.project.models.feature_cache import Encoded
    from partialab.project.report import Report

_DEFAULT_ENCODERS = (DEFAULT_ENCODER, MULTILINGUAL_ENCODER)
_Method = TypeVar("_Method", bound=Callable[..., Any])


def _tokenized(method: _Method) -> _Method:
    """Run a method with the project's tokenizer."""

    @wraps(method)
    def run(self: Project, *arguments: Any, **options: Any) -> Any:
        with tokenizing(self._space.tokenizer):
            return method(self, *arguments, **options)

    return cast(_Method, run)


class Project:
    """A folder with partialab.toml, a database and models. See :meth:`open` and :meth:`create`.

    ``db`` is any SQLAlchemy URL, in place of ``PARTIALAB_DB`` or the folder's own SQLite file.
    """

    def __init__(self, space: Workspace) -> None:
        self._space = space

    @classmethod
    def open(
        cls, folder: str | Path = ".", *, db: str | None = None, progress: Progress = SILENT
    ) -> Project:
        """The project in ``folder``."""
        space = Workspace(Path(folder), db, progress)
        if space.is_new and not (space.db_url or (space.folder / FILE_NAME).exists()):
            raise PartialabError(
                f"There is no project in {space.folder}. Run `partialab import FILE` or "
                "`partialab init` there, or name the project's folder with -C."
            )
        if space.is_new and is_blank(space.folder):
            progress.warn(
                f"There is no {FILE_NAME} in {space.folder}, so the default settings apply. If the "
                "project has a folder, name it with -C. Otherwise run `partialab init` here."
            )
        return cls(space)

    @classmethod
    def create(
        cls,
        folder: str | Path = ".",
        *,
        types: Sequence[str] = (),
        facets: Mapping[str, Sequence[str]] | None = None,
        encoder: str | None = None,
        language: str | None = None,
        tokenizer: str | None = None,
        costs: str | None = None,
        sentences: str | None = None,
        recreate: bool = False,
        db: str | URL | None = None,
        progress: Progress = SILENT,
    ) -> Project:
        """A new project, or the existing one with these types added and these settings changed.

        If it has lost its database or partialab.toml, only ``recreate`` makes a new one.
        """
        check_rule(sentences)
        if tokenizer:
            check_tokenizer(tokenizer)
        project = cls(Workspace(Path(folder), db, progress))
        if costs:
            costs_named(costs, read_config(project.folder).costs)
        if recreate or project._space.is_new:
            project._space.create_missing()
        known = project.schema.names
        only = known[0] if len(known) == 1 else UNNAMED
        declared = {**({only: types} if types else {}), **(facets or {})}
        if any(isinstance(names, str) for names in declared.values()):
            raise UsageError('Give types as a list of names, such as ["positive", "negative"].')
        TagSet(project.schema.extended(Schema.of(declared).pairs()))  # refuses too many labels
        current = project._space.config.encoder
        if language and not encoder and current.removesuffix(INT8) in _DEFAULT_ENCODERS:
            encoder = encoder_for(language) + (INT8 if current.endswith(INT8) else "")
        if encoder := located(encoder):
            encoder = portable(project.folder, encoder)
        settings = {"language": language, "tokenizer": tokenizer, "cost_preset": costs}
        write_config(project.folder, declared, encoder=encoder, sentences=sentences, **settings)
        project._space.note_new_types()
        return project

    @classmethod
    @contextmanager
    def for_import(
        cls, folder: str | Path, *, db: str | None, progress: Progress, keep: bool
    ) -> Iterator[Project]:
        """The project in ``folder``. A new one stays only if ``keep`` and the block ends well."""
        space = Workspace(Path(folder), db, progress)
        with space.provisional(keep=keep) if space.is_new else nullcontext():
            yield cls(space)

    @property
    def folder(self) -> Path:
        return self._space.folder

    @property
    def schema(self) -> Schema:
        """The project's facets and types."""
        return self._space.schema()

    @_tokenized
    def import_files(
        self,
        files: str | Path | Sequence[Input],
        *,
        kind: str | None = None,
        split: str | None = None,
        facets: Sequence[str] | None = None,
        map: Mapping[str, str] | None = None,
        skip_bad: bool = False,
        dry_run: bool = False,
        suggestions: bool = False,
        separate: bool = False,
        replace: bool = False,
        machine: str | None = None,
        **reading: Any,
    ) -> Imported:
        """Store documents and labels: all of them or, on an error, none. A repeat adds nothing.

        A record attaches to the stored document with its id, or else its text. With the name of a
        ``machine``, the labels are its votes. ``reading`` holds options such as ``format`` and
        ``text_column``: see :class:`Reading`.
        """
        how = Reading(**reading)
        options = ImportOptions(
            kind,
            split,
            facets,
            map,
            skip_bad,
            dry_run,
            suggestions,
            how,
            separate,
            replace,
            machine,
        )
        paths = [files] if isinstance(files, str | Path) else list(files)
        with self._space.exclusive(begin=True):
            return import_files(self._space, paths, options)

    def imports(self) -> list[PastImport]:
        """The imports that can be undone, oldest first."""
        with self._space.database.transaction() as connection:
            return past_imports(connection)

    @_tokenized
    def undo(
        self,
        import_id: int | None = None,
        *,
        discard_answers: bool = False,
        dry_run: bool = False,
        url: str | None = None,
        api_key: str | None = None,
    ) -> removal.Removed:
        """Remove what an import added: by default the last one."""
        with self._space.exclusive():
            server = (url, api_key) if discard_answers else None
            return removal.undo(self._space, import_id, server, dry_run=dry_run)

    @_tokenized
    def forget(
        self,
        ids: str | int | Sequence[str | int],
        *,
        import_id: int | None = None,
        everywhere: bool = False,
        local: bool = False,
        dry_run: bool = False,
        url: str | None = None,
        api_key: str | None = None,
    ) -> removal.Removed:
        """Erase documents or records from the project and, unless ``local``, Label Studio."""
        names = [str(name) for name in ([ids] if isinstance(ids, str | int) else ids)]
        server = None if local else (url, api_key)
        with self._space.exclusive():
            return removal.forget(
                self._space,
                names,
                server,
                import_id=import_id,
                everywhere=everywhere,
                dry_run=dry_run,
            )

    @_tokenized
    def export(
        self,
        output: str | Path | TextIO,
        *,
        output_format: str | None = None,
        complete: bool = False,
        model: str | Path | None = None,
        device: str = "auto",
        split: str | None = None,
        min_precision: float | None = None,
    ) -> dict[str, Any]:
        """Write every document with its labels, or only the sentences of one ``split``.

        With ``complete``, the model and the machines fill in the rest, marked as predicted.
        Counts the ``records`` in the file, their ``documents`` and ``sentences``, the sentences
        that were ``completed`` or have ``conflicts``, and what was ``left_out``.

        After an :meth:`audit`, it also gives the guesses' ``precision`` and ``recall``, and
        ``min_precision`` keeps only the guesses that have that precision with 95% confidence.
        """
        path = Path(output) if isinstance(output, str | Path) else None
        if path:
            outputs.check_file(path, project=self.folder)
        name = formats.output_format(path, output_format)
        inputs = self._export_inputs(complete, model, device, split, min_precision)
        return exports.export(self._space, output, name, *inputs)

    def import_frame(
        self, frame: DataFrame | Series, *, name: str | None = None, **options: Any
    ) -> Imported:
        """Like :meth:`import_files`, with a record in each row. Columns are native JSON keys.

        ``name`` acts like a file name: under the same one, a corrected label replaces the old.
        """
        return self.import_files([Frame.of(frame, name)], **options)

    def to_frame(self, **options: Any) -> DataFrame:
        """What :meth:`export` writes, with its options, as a row for each record."""
        return exports.records_frame(self._exported(options))

    @_tokenized
    def spans_frame(self, **options: Any) -> DataFrame:
        """The ``spans`` export, but with a span's words under ``span``, and the whole ``text``.

        It takes the options of :meth:`export`. The index is the document's row in :meth:`to_frame`.
        """
        options.pop("output_format", None)
        return exports.spans_frame(self._space, *self._export_inputs(**options))

    @_tokenized
    def status(self) -> Status:
        """What is stored, asked and spent, by whom, the model's score, and what to do next."""
        return status(self._space)

    @_tokenized
    def select(
        self,
        budget: str | float = "20m",
        *,
        policy: str = "coverage",
        questions: Sequence[str] | None = None,
        costs: str | None = None,
        device: str = "auto",
        seed: int = 0,
        goal: str = "model",
    ) -> Selection:
        """What :meth:`annotate` would ask now, if it had no answers to pull. Nothing is stored."""
        request = Request.of(budget, policy, questions, seed, goal)
        prices = pricing(self._space, costs)
        learner = Learner(self._space, device, seed=seed, save=False)
        learner.update()
        return select(self._space, learner, request, prices, self._space.config.overlap)

    @_tokenized
    def annotate(
        self,
        budget: str | float = "20m",
        *,
        policy: str = "coverage",
        questions: Sequence[str] | None = None,
        costs: str | None = None,
        to: str | Path | None = None,
        watch: bool = False,
        total_budget: str | float | None = None,
        target_f1: float | None = None,
        interval: float = 10,
        on_round: Callable[[Round], None] | None = None,
        url: str | None = None,
        api_key: str | None = None,
        device: str = "auto",
        seed: int = 0,
        annotator: str | Annotator | None = None,
        goal: str = "model",
        max_spend: float | None = None,
    ) -> Round:
        """Collect answers, retrain on any new ones, and top the open questions up to ``budget``.

        Questions go to Label Studio, to the folder ``to``, or to another ``annotator``. ``watch``
        goes on, polling every ``interval`` seconds and calling ``on_round`` after each round.
        Nothing more is asked once the project has spent ``total_budget``, or its model has
        reached ``target_f1``. The ``goal`` is the best ``model``, or the best ``labels`` for this
        pool. With ``max_spend``, the project's machines label first, for at most that much money.
        """
        if to is not None and (watch or url):
            raise UsageError("--to uses no server, so it cannot be used with --watch or --url.")
        if annotator and (to or url):
            raise UsageError("--annotator cannot be used with --to or --url.")
        if watch and not 0 < interval < 86400:
            raise UsageError(
                f"Invalid interval {interval:g}. Give a number of seconds, such as 10."
            )
        space, request = self._space, Request.of(budget, policy, questions, seed, goal)
        total = None if total_budget is None else parse_budget(total_budget)
        options = RoundOptions(request, costs, total, target_f1, max_spend=max_spend)
        files = None if to is None else TaskFiles(space, Path(to))
        check_ready(space, options)
        asked = files or self._annotator(annotator, url, api_key)
        for kind in request.kinds if isinstance(asked, LabelStudio | TaskFiles) else ():
            SCREENS.named(kind)  # a question with no screen must not be stored
        if isinstance(asked, LabelStudio):  # no other can give one question to two people
            options = replace(options, overlap=space.config.overlap)
        learner = Learner(space, device, seed=seed, save=True)
        if watch:
            return Watcher(space, asked, learner, options, on_round).run(interval)
        return run_round(space, asked, learner, options)

    @_tokenized
    def pull(
        self,
        *,
        url: str | None = None,
        api_key: str | None = None,
        annotator: str | Annotator | None = None,
    ) -> Pulled:
        """Fetch new, edited and deleted answers from Label Studio, or another ``annotator``."""
        with self._space.exclusive():
            if not (annotator or has_tasks(self._space, url)):
                return Pulled()
            return collect(self._space, self._annotator(annotator, url, api_key))

    @_tokenized
    def review(
        self,
        *,
        top: int = 20,
        folds: int = 5,
        send: bool = False,
        to: str | Path | None = None,
        url: str | None = None,
        api_key: str | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> Review:
        """Conflicts, and the ``top`` suspected errors according to a cross-validated model.

        ``send`` asks a reviewer about them in Label Studio, and ``to`` in files. The reviewer's
        answer replaces the sentence's other labels.
        """
        space = self._space
        # The reviewer comes first, so that a wrong address is reported before the training.
        files = None if to is None else TaskFiles(space, Path(to))
        if reviewer := files or (LabelStudio(space, url, api_key) if send else None):
            with space.exclusive():
                collect(space, reviewer)
        found = find_problems(space, top=top, folds=folds, device=device, seed=seed)
        if reviewer:  # a new one, because another command may have added queues meanwhile
            return send_for_review(space, found, files or LabelStudio(space, url, api_key))
        return found

    @_tokenized
    def reask(
        self,
        *,
        type: str | None = None,
        term: str | None = None,
        guidelines: int | None = None,
        before: str | None = None,
        dry_run: bool = False,
        to: str | Path | None = None,
        url: str | None = None,
        api_key: str | None = None,
        annotator: str | Annotator | None = None,
    ) -> Reasked:
        """Send labelled sentences to a reviewer, whose answers replace their labels.

        They are chosen by a ``type``, a ``term``, a version of the ``guidelines``, and a date such
        as ``2026-03-31`` that their labels were made ``before``.
        """
        criteria = Criteria(type, term, guidelines, before)
        reviewer = partial(self._asked, to, annotator, url, api_key)
        with self._space.exclusive():
            return reask(self._space, criteria, None if dry_run else reviewer)

    @_tokenized
    def audit(
        self,
        budget: str | float = "20m",
        *,
        to: str | Path | None = None,
        url: str | None = None,
        api_key: str | None = None,
        annotator: str | Annotator | None = None,
    ) -> Audited:
        """Ask people to label a random sample of the sentences that :meth:`export` would guess."""
        seconds = parse_budget(budget)
        return audit(self._space, self._asked(to, annotator, url, api_key), seconds)

    @_tokenized
    def find(
        self,
        text: str,
        *,
        regex: bool = False,
        match_case: bool = False,
        type: str | None = None,
        limit: int | None = None,
    ) -> Found:
        """Every occurrence of a word or phrase, or those of one ``type``, and how it is labelled.

        All are counted, and at most ``limit`` are listed.
        """
        pattern = Pattern.of(text, is_regex=regex, match_case=match_case)
        return find(self._space, pattern, type, limit)

    @_tokenized
    def relabel(
        self,
        text: str,
        as_type: str | None = None,
        *,
        outside: bool = False,
        regex: bool = False,
        match_case: bool = False,
        type: str | None = None,
        labelled_only: bool = False,
        all_splits: bool = False,
        dry_run: bool = False,
    ) -> Relabelled:
        """Label what :meth:`find` finds ``as_type``, or as ``outside`` any span, without asking.

        Dev, test, held-out and audited sentences are left alone, unless ``all_splits`` is true.
        :meth:`undo` takes it back.
        """
        if (as_type is None) != outside:
            raise UsageError("Give either --as TYPE or --outside.")
        pattern = Pattern.of(text, is_regex=regex, match_case=match_case)
        request = Relabel(text, pattern, as_type, type, all_splits, labelled_only)
        with self._space.exclusive():
            return relabel(self._space, request, dry_run=dry_run)

    def add_types(
        self, names: Sequence[str], *, facet: str | None = None, already_sought: bool = False
    ) -> Schema:
        """Add types. Older labels say nothing of them, unless they were ``already_sought``."""
        return label_types.add_types(self._space, names, facet, already_sought=already_sought)

    def rename_type(self, old: str, new: str, *, facet: str | None = None) -> Schema:
        """Rename a type in every label, and on the annotators' screens at the next round."""
        return label_types.rename_type(self._space, old, new, facet)

    def merge_types(
        self, old: str, into: str, *, facet: str | None = None, dry_run: bool = False
    ) -> label_types.RetiredType:
        """Give every span of the type ``old`` another type, without asking. There is no undo."""
        return label_types.retire_type(self._space, old, into, facet, dry_run=dry_run)

    def remove_type(
        self, name: str, *, facet: str | None = None, dry_run: bool = False
    ) -> label_types.RetiredType:
        """Remove a type and its spans, without asking. With several facets, the spans stay."""
        return label_types.retire_type(self._space, name, None, facet, dry_run=dry_run)

    @_tokenized
    def add_machine(
        self,
        name: str,
        *,
        llm: str | None = None,
        url: str | None = None,
        key_env: str | None = None,
        price: Sequence[float] | None = None,
        runs: int | None = None,
        examples: int | None = None,
        prompt: str | Path | None = None,
        concurrency: int | None = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        hf: str | Path | None = None,
        map: Mapping[str, str] | None = None,
        terms: str | Path | None = None,
        kind: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> catalogue.AddedMachine:
        """Add an ``llm``, an ``hf`` classifier, a list of ``terms`` or a plugin's ``kind``.

        For an existing name, the options that are given change, and its answers stay. ``price``
        is for a million input and output tokens, and ``prompt`` is a file with a template.
        """
        kinds = [key for key, value in (("llm", llm), ("hf", hf), ("terms", terms)) if value]
        if len(kinds) + bool(kind) > 1:
            raise UsageError("Give only one of --llm, --hf, --terms and --kind.")
        given = {
            "model": llm or (hf and str(hf)),
            "file": terms,
            "url": url,
            "key_env": key_env,
            "price": price and list(price),
            "runs": runs,
            "examples": examples,
            "prompt": prompt and Path(prompt),
            "concurrency": concurrency,
            "max_tokens": max_tokens,
            "temperature": temperature,
            "map": map and dict(map),
        }
        return catalogue.add(
            self._space, name, next(iter(kinds), kind), given | dict(options or {})
        )

    @_tokenized
    def run_machines(
        self,
        names: str | Sequence[str] = (),
        *,
        limit: int | None = None,
        max_spend: float | None = None,
        retry_failed: bool = False,
        dry_run: bool = False,
        device: str = "auto",
    ) -> MachineRun:
        """Have these machines, or else all, label the sentences that they have not answered.

        ``limit`` counts each machine's sentences, and ``max_spend`` is for all of them together.
        """
        self._space.note_new_types()
        return run_machines(
            self._space,
            [names] if isinstance(names, str) else names,
            limit=limit,
            max_spend=max_spend,
            retry_failed=retry_failed,
            dry_run=dry_run,
            device=device,
            wait=True,
        )

    @_tokenized
    def machines(self) -> MachineList:
        """Each machine's answers, cost and score against people, beside the tagger's score."""
        return machine_list(self._space)

    @_tokenized
    def machine_prompt(
        self,
        name: str,
        *,
        text: str | None = None,
        template: bool = False,
        file: str | Path | None = None,
        reset: bool = False,
    ) -> str:
        """An LLM's prompt for ``text``, or its ``template``. ``file`` or ``reset`` changes it."""
        path = None if file is None else Path(file)
        return catalogue.prompt(self._space, name, text, template=template, file=path, reset=reset)

    def remove_machine(self, name: str, *, dry_run: bool = False) -> catalogue.RemovedMachine:
        """Delete a machine and all of its answers, without asking."""
        return catalogue.remove(self._space, name, dry_run=dry_run)

    @_tokenized
    def train(
        self,
        *,
        preset: str = "fast",
        architecture: str | None = None,
        loss: str | None = None,
        encoder: str | None = None,
        device: str = "auto",
        seed: int = 0,
        self_training: bool | None = None,
        epochs: int | None = None,
        crf: bool | None = None,
        attention: bool | None = None,
        language_models: Sequence[str] | None = None,
        vectors: str | Path | None = None,
    ) -> training.Trained:
        """Train on every label of every kind, and save the tagger as ``models/latest``.

        An option that is None is left to the preset.
        """
        options = TrainOptions(
            preset=preset,
            architecture=architecture,
            loss=loss,
            encoder=located(encoder),
            seed=seed,
            self_training=self_training,
            epochs=epochs,
            crf=crf,
            attention=attention,
            language_models=language_models and list(language_models),
            vectors=str(Path(vectors).resolve()) if vectors else None,
        )
        note_unpulled(self._space)
        with self._space.exclusive():
            return training.train(self._space, options, device)[0]

    def evaluate(
        self,
        file: str | Path | DataFrame | None = None,
        *,
        facets: Sequence[str] | None = None,
        model: str | Path | None = None,
        device: str = "auto",
        **reading: Any,
    ) -> Scores:
        """Span, sentence and token scores on ``file``, else on the test, dev or held-out set."""
        tagger = self._tagger(model, device)
        if model is None:
            saved.warn_if_stale(self._space)
        with tokenizing(tagger.tokenizer):
            return evaluation.evaluate(self._space, tagger, as_input(file), facets, **reading)

    @_tokenized
    def errors(
        self,
        file: str | Path | DataFrame | None = None,
        *,
        type: str | None = None,
        kind: str | None = None,
        only: Collection[int] | None = None,
        output: str | Path | None = None,
        send: bool = False,
        to: str | Path | None = None,
        url: str | None = None,
        api_key: str | None = None,
        annotator: str | Annotator | None = None,
        facets: Sequence[str] | None = None,
        model: str | Path | None = None,
        device: str = "auto",
        **reading: Any,
    ) -> mistakes.Mistakes:
        """The mistakes behind :meth:`evaluate`, of one ``type`` or ``kind``, or ``only`` by number.

        ``output`` is a page to write. ``send``, ``to`` or an ``annotator`` has their gold labels
        checked by a reviewer.
        """
        space, source = self._space, as_input(file)
        path = file if isinstance(file, str | Path) else None
        if output:
            outputs.check_file(Path(output), project=self.folder, inputs=[path])
        tagger = self._tagger(model, device)
        if model is None:
            saved.warn_if_stale(space)
        with tokenizing(tagger.tokenizer):
            scored_on, gold = evaluation.gold_for(space, tagger, source, facets, **reading)
            found = mistakes.find_mistakes(space, tagger, gold, scored_on, facets)
        found = found.only(space.schema(), type, kind, only)
        if output:
            same = file is None and model is None and facets is None
            command = "partialab errors" if same else "the same command with"
            found = mistakes.write_page(space, found, Path(output), command)
        if send or to or annotator:
            found = send_mistakes(space, found, partial(self._asked, to, annotator, url, api_key))
        return found

    def models(self) -> kept.ModelList:
        """The current model and those that are kept, oldest first."""
        return kept.model_list(self._space)

    def use_model(self, name: str | int) -> kept.KeptModel:
        """Make a kept model ``models/latest``."""
        return kept.use(self._space, str(name))

    def compare_models(
        self,
        first: str | int = "previous",
        second: str | int = "latest",
        file: str | Path | DataFrame | None = None,
        *,
        device: str = "auto",
        **reading: Any,
    ) -> ModelComparison:
        """Two models' scores on the same gold labels, and the sentences where they differ."""
        return compare(self._space, [str(first), str(second)], as_input(file), device, **reading)

    def serve(self, *, model: str | Path | None = None, **options: Any) -> None:
        """Serve the model over HTTP until interrupted. The options are those of the command."""
        from partialab.serving import serve

        model = model or saved.latest_for_predicting(self._space)
        serve(model, progress=self._space.progress, **options)

    def predict(
        self,
        texts: Iterable[str] | str,
        *,
        model: str | Path | None = None,
        device: str = "auto",
        threshold: float = 0,
    ) -> Predictions:
        """Tag texts as :meth:`Tagger.predict` does. To tag often, load the tagger once yourself."""
        model = model or saved.latest_for_predicting(self._space)
        return self._tagger(model, device).predict(texts, threshold=threshold)

    @_tokenized
    def encode(
        self,
        *,
        encoder: str | None = None,
        device: str = "auto",
        executor: str | None = None,
        jobs: int | None = None,
    ) -> Encoded:
        """Fill the feature cache with the pool, so that no round waits for the encoder.

        With neither ``executor`` nor ``jobs``, this process does the work on all of its cores.
        """
        from partialab.project.models.feature_cache import encode_pool

        return encode_pool(self._space, located(encoder), device, executor, jobs)

    def predict_file(
        self,
        file: str | Path,
        output: str | Path | TextIO,
        *,
        model: str | Path | None = None,
        **options: Any,
    ) -> dict[str, int]:
        """Tag a file. The options, such as ``executor``, are those of ``partialab predict``."""
        from partialab.project.models.prediction import predict

        if isinstance(output, str | Path):
            outputs.check_file(Path(output), project=self.folder)
        model = model or saved.latest_for_predicting(self._space)
        return predict(model, file, output, progress=self._space.progress, **options)

    @_tokenized
    def report(self, output: str | Path | None = None, *, device: str = "auto") -> Report:
        """Write a page on what is delivered, what it cost, the score and what more time buys.

        The model's mistakes go into a second page beside it.
        """
        from partialab.project.report import errors_page, report

        path = Path(output or self._space.folder / "report.html")
        outputs.check_file(path, project=self.folder)
        if errors := errors_page(path):
            outputs.check_file(errors, project=self.folder)
        note_unpulled(self._space)
        return report(self._space, path, device)

    def _annotator(
        self, annotator: str | Annotator | None, url: str | None, api_key: str | None
    ) -> Annotator:
        if annotator:
            return open_annotator(self._space, annotator)
        return LabelStudio(self._space, url, api_key)

    def _asked(
        self,
        to: str | Path | None,
        annotator: str | Annotator | None,
        url: str | None,
        api_key: str | None,
    ) -> Annotator:
        if sum(map(bool, (to, annotator, url))) > 1:
            raise UsageError("Give only one of --to, --annotator and --url.")
        return TaskFiles(self._space, to) if to else self._annotator(annotator, url, api_key)

    def _tagger(self, model: str | Path | None, device: str) -> Tagger:
        from partialab.model.tagger import Tagger

        return Tagger.load(model or self._space.latest_model, device=device)

    def _export_inputs(
        self,
        complete: bool = False,
        model: str | Path | None = None,
        device: str = "auto",
        split: str | None = None,
        min_precision: float | None = None,
    ) -> tuple[Tagger | None, str | None, float | None]:
        check_precision(min_precision, split, complete=complete)
        note_unpulled(self._space)
        if not complete:
            return None, split, None
        tagger = self._tagger(model, device)
        if model is None:
            saved.check_types(self._space, tagger)
            saved.warn_if_stale(self._space, scoring=False)
            saved.warn_of_removed_machines(self._space, tagger)
        with tokenizing(tagger.tokenizer):
            return training.with_votes(self._space, tagger), split, min_precision

    def _exported(self, options: dict[str, Any]) -> list[dict[str, Any]]:
        stream = io.StringIO(newline="\n")
        self.export(stream, **options)
        stream.seek(0)
        return [json.loads(line) for line in stream]
