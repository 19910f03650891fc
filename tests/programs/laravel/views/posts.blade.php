@foreach ($posts as $post)
  <h2 id="{{ Illuminate\Support\Str::slug($post->title) }}">{{ $post->title }}</h2>
  <p>{{ $post->created_at->toFormattedDateString() }}: {{ collect($post->tags)->join(', ') }}</p>
  @foreach ($post->comments as $comment)
    <p>{{ $loop->iteration }}. {{ $comment->body }}</p>
  @endforeach
@endforeach
